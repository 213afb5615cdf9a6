"""Runs in a lone controller: start Slurm on each case, and return what it said."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from slurmbed.sites.controller.agent.processes import wait
from slurmbed_images.protocol import BASH

# These tell of the machine, or of its load.
LOCAL = re.compile(r"\(hw\)|High latency|Core limit|socket:\[")
COMPLAINT = re.compile(r"\b(fatal|error|warning): ")


def run_cases(cases):
    # Each case has ports of its own, but there is one database.
    with ThreadPoolExecutor(5) as many, ThreadPoolExecutor(1) as one:
        runs = {
            name: (one if case.get("database") else many).submit(run_case, number, name, case)
            for number, (name, case) in enumerate(cases.items())
        }
    return {name: run.result() for name, run in runs.items()}


def run_case(number, name, case):
    folder, port = Path(f"/tmp/case{number}"), 10000 + 2 * number
    for path in (folder, folder / "state", folder / "spool"):
        path.mkdir()
        shutil.chown(path, "slurm")
    for file, text in case["files"].items():
        (folder / file).write_text(text.replace("/etc/slurm", str(folder)))
        (folder / file).chmod(0o755 if text.startswith("#!") else 0o644)
    with (folder / "slurm.conf").open("a") as conf:
        conf.write(f"SlurmctldPort={port}\nSlurmdPort={port + 1}\n")
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": f"{folder}/slurm.conf"}
    options = {"env": env, "cwd": folder, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}

    def shell(script):
        argv = [BASH, "-c", script]
        return subprocess.run(argv, stdout=subprocess.PIPE, timeout=120, **options).stdout.decode()

    def start(*argv):
        log = stack.enter_context((folder / f"{argv[0]}.log").open("w"))
        process = subprocess.Popen(argv, stdout=log, start_new_session=True, **options)
        stack.callback(end, process)
        return process

    def logged(daemon):
        log = folder / f"{daemon}.log"
        return log.read_text() if log.exists() else ""

    def is_up():
        return "Running as" in logged("slurmctld") and "is UP" in shell("scontrol ping")

    def gave_up():
        # It would wait a minute for a missing file.
        return controller.poll() is not None or "retrying" in logged("slurmctld")

    with contextlib.ExitStack() as stack:
        shell(case.get("before", ""))
        up = False
        if case.get("controller", True):
            controller = start("slurmctld", "-D")
            wait(name, lambda: gave_up() or is_up(), 0.05)
            up = not gave_up()
        if up and case.get("node"):
            node = start("slurmd", "-D", "-N", "n1")
            registered = "scontrol show node n1 | grep -o 'Version=[0-9]'"
            wait(name, lambda: node.poll() is not None or shell(registered), 0.05)
        printed = shell(case.get("run", "")) if up or not case.get("controller", True) else ""
        log = (logged("slurmctld") + logged("controller") + logged("slurmd")).splitlines()
    return {
        "starts": up,
        "log": [
            *dict.fromkeys(tidy(e) for e in log if COMPLAINT.search(e) and not LOCAL.search(e))
        ],
        "printed": [tidy(line) for line in printed.splitlines() if line.strip()],
    }


def end(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def tidy(line):
    """Take out what differs from run to run."""
    line = re.sub(r"^(\[[-\dT:.]+\] |slurm(ctl|db|script)?d(-n1)?: )+", "", line.strip())
    line = re.sub(r"/tmp/case\d+", "/etc/slurm", line)
    line = re.sub(r"\d{4}-\d\d-\d\dT[\d:]+", "TIME", line)
    return re.sub(r"(?<=usec=)\d+|(?<=SLUID=)\w+|0x\w+|(?<=:)1\d{4}\b", "N", line)
