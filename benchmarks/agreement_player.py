"""On a submit host, as root: run each command of the JSON on standard input at its time, as its
user. Print how many seconds late each one was done."""

import json
import subprocess
import sys
import time

commands, ids, late = json.load(sys.stdin), {}, []
began = time.monotonic()
for command in commands:
    due, user = began + command["at"], command["user"]
    time.sleep(max(due - time.monotonic(), 0))
    argv = [word.format_map(ids) for word in command["argv"]]
    said = subprocess.check_output(argv, user=user, group=user, extra_groups=[], cwd="/tmp")
    ids[command["name"]] = said.decode().strip()
    late.append(time.monotonic() - due)
json.dump(late, sys.stdout)
