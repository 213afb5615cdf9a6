"""The controller under its clock, and a slurmd for each node."""

import contextlib
import os
import resource
import signal
import socket
import struct
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from slurmbed.sites.controller.agent import daemons
from slurmbed.sites.controller.agent.places import MEMORY
from slurmbed.sites.controller.agent.processes import ENV, Failure, LoggedProcess, run, tail, wait
from slurmbed_images.protocol import CLOCK, CONF_DIR, HURRY, LIGHT, OWN

SECOND = 10**9

# The real seconds that any one thing may take. A slow machine is no fault, so they are many.
_TIMEOUT = 900
_NODES = MEMORY / "nodes"
_AT_ONCE = 16
_RLIMIT_LOCKS = 10
_NAMES = Path(OWN, "names")
_ANSWER = struct.Struct("qq")
_OF_CONTROLLER = {
    "LD_PRELOAD": CLOCK,
    # For each job that it tries, backfill makes and frees small records for every node.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=4096",
}
_OF_NODES = {
    "LD_PRELOAD": f"{LIGHT} {HURRY}",
    "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0",
    "HWLOC_PLUGINS_PATH": "",
}


class ClockedCluster:
    """`now` is in nanoseconds. `launches` counts the batch jobs that were sent to their nodes."""

    def __init__(self, setup: Mapping[str, Any], boot: int, cpu: int) -> None:
        self.now, self.launches = boot * SECOND, 0
        self._clock, theirs = socket.socketpair()
        self._clock.settimeout(1)
        env = {**_OF_CONTROLLER, "CLOCK_START": str(boot)}
        with theirs, _batch_policy():
            controller = daemons.start_controller(env, theirs.fileno())
        self._daemons = [controller]
        _pin(controller.pid, cpu)
        for device in map(Path, setup["devices"]):
            if not device.exists():
                device.parent.mkdir(parents=True, exist_ok=True)
                device.symlink_to(os.devnull)
        _NAMES.mkdir(parents=True, exist_ok=True)
        names = [*setup["nodes"]]
        for index, name in enumerate(names):
            if index >= _AT_ONCE:
                earlier = names[index - _AT_ONCE]
                self.wait(f"the slurmd of {earlier}", (_NODES / earlier / "pid").exists, 0.005)
            self._start_node(name, setup["node_conf"], **setup["nodes"][name])
        self._await_nodes(setup["in_service"])

    def run_until(self, end: int) -> None:
        """Run the clock to a time, or to the next launch. The controller is then at rest."""

        def answered() -> bool:
            with contextlib.suppress(TimeoutError):
                self.now, self.launches = _ANSWER.unpack(self._clock.recv(_ANSWER.size))
                return True
            self.check()
            return False

        try:
            self._clock.sendall(struct.pack("q", end))
            wait("slurmctld to come to rest", answered, 0, _TIMEOUT)
        except (OSError, struct.error):
            raise Failure("slurmctld died") from None

    def wait(self, what: str, holds: Callable[[], object], pause: float) -> None:
        """Wait for something that the nodes do, for as long as all daemons run."""
        checked = time.monotonic()

        def holds_now() -> object:
            nonlocal checked
            if (now := time.monotonic()) > checked + 0.2:
                checked = now
                self.check()
                # A suspended job is stopped. Its script does nothing, so it may as well go on.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(-1, signal.SIGCONT)
            return holds()

        wait(what, holds_now, pause, _TIMEOUT)

    def check(self) -> None:
        """Raise Failure if a daemon has ended."""
        for daemon in filter(LoggedProcess.ended, self._daemons):
            raise Failure(f"{daemon.log.stem} ended with {daemon.returncode}: {tail(daemon.log)}")

    def _start_node(self, name: str, shared: str, address: str, line: str, shape: str) -> None:
        folder, number = _NODES / name, int(IPv4Address(address))
        folder.mkdir(parents=True)
        (_NAMES / str(number)).write_text(name)
        own = f"SlurmdSpoolDir={folder}\nSlurmdPidFile={folder}/pid\n{line}\n"
        (folder / "slurm.conf").write_text(shared + own)
        for conf in ("cgroup.conf", "gres.conf"):
            (folder / conf).symlink_to(f"{CONF_DIR}/{conf}")
        # preload/light.h tells a node's processes by this limit.
        limit = (number, resource.RLIM_INFINITY)
        slurmd = LoggedProcess(
            ["slurmd", "-D", "-N", name],
            folder / f"{name}'s slurmd.out",
            env={
                **ENV,
                **_OF_NODES,
                "SLURM_CONF": f"{folder}/slurm.conf",
                "HWLOC_SYNTHETIC": shape,
            },
            restore_signals=False,
            preexec_fn=partial(resource.setrlimit, _RLIMIT_LOCKS, limit),
        )
        self._daemons.append(slurmd)

    def _await_nodes(self, expected: list[str]) -> None:
        """Wait for the nodes to register, and raise if one is not idle: no report would tell."""
        states: dict[str, list[str]] = {}

        def registered() -> bool:
            shown = run("sinfo", "--all", "--Node", "--noheader", "--format=%N|%T|%E")
            for name, *state in (line.split("|", 2) for line in shown.splitlines()):
                states[name] = state
            return not any(state.startswith("unk") for state, _ in states.values())

        self.wait("the nodes to register", registered, 0.05)
        for name in expected:
            if (found := states.get(name)) and found[0] != "idle":
                raise Failure(f"the node {name} is {found[0]}: {found[1]}")


@contextlib.contextmanager
def _batch_policy() -> Iterator[None]:
    """Start programs in which no thread cuts in on the one that wakes it. On a rootless engine,
    that cannot be set for another user's process."""
    policy = os.sched_getscheduler(0)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    os.sched_setscheduler(0, policy, os.sched_param(0))


def _pin(pid: int, cpu: int) -> None:
    """Keep a process on one CPU. slurmctld's threads hand over far quicker there."""
    cpus = sorted(os.sched_getaffinity(0))
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), {cpus[cpu % len(cpus)]})
