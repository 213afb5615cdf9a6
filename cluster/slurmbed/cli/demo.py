"""demo."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

import hostlist

from slurmbed.actions.trace import Call
from slurmbed.api.cluster import Cluster
from slurmbed.cli import options

_STEPS = {
    "A step on three nodes": "srun -N3 -n6 --label hostname",
    "A het job": "srun -N1 --label hostname : -N2 hostname",
}


def demo_command(slurm: options.Slurm = None) -> None:
    """Boot a cluster, run jobs through a runtime.lua, show the hook calls, and remove it."""
    start = time.monotonic()
    with Cluster(slurm=slurm, runtime=Path(__file__).with_suffix(".lua")) as cluster:
        hosts = ", ".join(cluster.hosts)
        print(f"Slurm {cluster.slurm} is up on {hosts}, after {time.monotonic() - start:.1f} s.")
        print("Only the controller was given runtime.lua; configless mode sent it to the others.")
        seen = 0
        for title, command in _STEPS.items():
            print(f"\n{title}\n$ {command}")
            print(*sorted(cluster.run(command, check=True).stdout.splitlines()), sep="\n")
            seen = _show_calls(cluster, seen)

        print("\nAn interactive step\n$ salloc -N1\n$ hostname")
        with cluster.terminal("salloc -N1") as terminal:
            terminal.expect(re.compile(r"user1@n\d"))
            terminal.send("hostname")
            print(terminal.expect(re.compile(r"\n(n\d)\n"))[1])
            terminal.send("exit")
            terminal.wait()
        _show_calls(cluster, seen)
    print("\nThe cluster is removed. `slurmbed up` boots one that stays.")


def _show_calls(cluster: Cluster, seen: int) -> int:
    """Print the calls after the first `seen`, one line for all hosts that made the same."""
    calls = cluster.calls()
    groups: dict[tuple[str, str, int, str], list[Call]] = {}
    for call in calls[seen:]:
        groups.setdefault((call.hook, call.program, call.uid, call.id or "-"), []).append(call)
    user = int(cluster.run("id -u", check=True).stdout)
    names = {0: "root", user: "user1"}
    _row(("HOOK", "PROGRAM", "USER", "ID", "CALLS", "HOSTS"))
    for (hook, program, uid, step), group in groups.items():
        hosts = hostlist.collect_hostlist({call.host for call in group})
        _row((hook, program, names.get(uid, str(uid)), step, str(len(group)), hosts))
    return len(calls)


def _row(cells: Sequence[str]) -> None:
    print("  {:24}{:12}{:7}{:15}{:7}{}".format(*cells))
