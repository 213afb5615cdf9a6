"""The controller under its clock, and a slurmd for each node."""

import contextlib
import os
import resource
import socket
import struct
import subprocess
from collections.abc import Iterator, Mapping
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from slurmbed.sites.controller.agent import daemons
from slurmbed.sites.controller.agent.daemons import ENV, HOME, OURS, STATE, Failure

NODES = STATE.parent / "nodes"
SECOND = 10**9
# The real seconds that any one thing may take. A slow machine is no fault, so they are many.
PATIENCE = 900

_AT_ONCE = 16
_RLIMIT_LOCKS = 10
_NAMES = Path("/etc/slurmbed/names")
_ANSWER = struct.Struct("qq")
_OF_CONTROLLER = {
    "LD_PRELOAD": f"{OURS}/libslurmbed-clock.so",
    # For each job that it tries, backfill makes and frees small records for every node.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=4096",
}
_OF_NODES = {
    "LD_PRELOAD": f"{OURS}/libslurmbed-light.so {OURS}/libslurmbed-hurry.so",
    "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0",
    "HWLOC_PLUGINS_PATH": "",
}


class Machine:
    """`now` is in nanoseconds. `launches` counts the batch jobs that were sent to their nodes."""

    def __init__(self, order: Mapping[str, Any]) -> None:
        self.now, self.launches = int(order["boot"]) * SECOND, 0
        self._clock, theirs = socket.socketpair()
        self._clock.settimeout(1)
        env = {**_OF_CONTROLLER, "CLOCK_START": str(order["boot"])}
        with theirs, _patient():
            controller = daemons.start_controller(env, theirs.fileno())
        self._daemons = {HOME / "slurmctld.out": controller}
        _pin(controller.pid, order["seat"])
        for device in map(Path, order["devices"]):
            if not device.exists():
                device.parent.mkdir(parents=True, exist_ok=True)
                device.symlink_to(os.devnull)
        _NAMES.mkdir(parents=True, exist_ok=True)
        names = [*order["nodes"]]
        for index, name in enumerate(names):
            if index >= _AT_ONCE:
                self._await_start(names[index - _AT_ONCE])
            self._start_node(name, order["node_conf"], **order["nodes"][name])
        self._await_nodes(order["in_service"])

    def run_until(self, end: int) -> None:
        """Run the clock to a time, or to the next launch. The controller is then at rest."""
        try:
            self._clock.sendall(struct.pack("q", end))
            for _ in range(PATIENCE):
                try:
                    self.now, self.launches = _ANSWER.unpack(self._clock.recv(_ANSWER.size))
                    return
                except TimeoutError:
                    self.check()
        except (OSError, struct.error):
            raise Failure(f"slurmctld died: {self.last_words()}") from None
        raise Failure(f"slurmctld did not come to rest in {PATIENCE} s: {self.last_words()}")

    def check(self) -> None:
        for log, process in self._daemons.items():
            if process.poll() is not None:
                raise Failure(f"{log.stem} ended with {process.returncode}: {_tail(log)}")

    def last_words(self) -> str:
        return _tail(HOME / "slurmctld.out")

    def _start_node(self, name: str, shared: str, address: str, line: str, shape: str) -> None:
        folder, number = NODES / name, int(IPv4Address(address))
        folder.mkdir(parents=True)
        (_NAMES / str(number)).write_text(name)
        own = f"SlurmdSpoolDir={folder}\nSlurmdPidFile={folder}/pid\n{line}\n"
        (folder / "slurm.conf").write_text(shared + own)
        for conf in ("cgroup.conf", "gres.conf"):
            (folder / conf).symlink_to(f"/etc/slurm/{conf}")
        # bridge/light.h tells a node's processes by this limit.
        limit = (number, resource.RLIM_INFINITY)
        with (log := folder / f"{name}'s slurmd.out").open("wb") as output:
            self._daemons[log] = subprocess.Popen(
                ["slurmd", "-D", "-N", name],
                env={
                    **ENV,
                    **_OF_NODES,
                    "SLURM_CONF": f"{folder}/slurm.conf",
                    "HWLOC_SYNTHETIC": shape,
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                restore_signals=False,
                preexec_fn=partial(resource.setrlimit, _RLIMIT_LOCKS, limit),
            )

    def _await_start(self, name: str) -> None:
        def started() -> bool:
            if not (found := (NODES / name / "pid").exists()):
                self.check()
            return found

        daemons.wait(f"the slurmd of {name}", started, 0.005)

    def _await_nodes(self, expected: list[str]) -> None:
        """A node that Slurm does not take would make the replay's cluster smaller in silence."""
        states: dict[str, list[str]] = {}

        def registered() -> bool:
            self.check()
            shown = daemons.run("sinfo", "--all", "--Node", "--noheader", "--format=%N|%T|%E")
            states.update((row[0], row[1:]) for row in (e.split("|") for e in shown.splitlines()))
            return not any(state.startswith("unk") for state, _ in states.values())

        daemons.wait("the nodes to register", registered, 0.05)
        for name in expected:
            if (found := states.get(name)) and found[0] != "idle":
                raise Failure(f"the node {name} is {found[0]}: {found[1]}")


@contextlib.contextmanager
def _patient() -> Iterator[None]:
    """Start programs in which no thread cuts in on the one that wakes it. On a rootless engine,
    that cannot be set for another user's process."""
    policy = os.sched_getscheduler(0)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    os.sched_setscheduler(0, policy, os.sched_param(0))


def _pin(pid: int, seat: int) -> None:
    """slurmctld's threads take turns many times a second, which is far quicker on one CPU."""
    cpus = sorted(os.sched_getaffinity(0))
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), {cpus[seat % len(cpus)]})


def _tail(log: Path) -> str:
    return "; ".join(log.read_text(errors="replace").splitlines()[-3:])
