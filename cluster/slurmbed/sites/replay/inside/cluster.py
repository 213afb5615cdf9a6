"""slurmctld under the clock of preload/clock.c, with nodes that preload/nodes.c stands in for."""

import base64
import contextlib
import os
import shutil
import socket
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from slurmbed.sites.controller.agent import daemons
from slurmbed.sites.controller.agent.places import STATE
from slurmbed.sites.controller.agent.processes import Failure, tail
from slurmbed.sites.replay.inside import nodes
from slurmbed.sites.replay.inside.pinning import Pin
from slurmbed_images.protocol import CLOCK

SECOND = 10**9
# The real seconds for which anything may make no progress.
STALL = 45
# A scheduler's pass is progress for this long. It never yields here, so a large one takes minutes.
_LONGEST_PASS = 600
_SCHEDULERS = ("(bckfl)", "(sched_agent)")
# For each job that it tries, backfill makes and frees small records for every node. In huge pages,
# that takes an eighth less time.
_MALLOC = ("tcache_count=4096", "hugetlb=1", "arena_max=1")
_OF_CONTROLLER = {
    "LD_PRELOAD": CLOCK,
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{setting}" for setting in _MALLOC),
}


class ClockedCluster:
    """`now` is in nanoseconds. The controller is at rest whenever a method returns.

    It boots `phase` nanoseconds into a second, which is when backfill and decay then have turns.
    `launches` gets the name of each batch step that slurmctld launches, for its reader to take out.
    """

    def __init__(self, setup: Mapping[str, Any], boot: int, cpu: int) -> None:
        self.phase: int = setup["phase"]
        self.now: int = boot * SECOND + self.phase
        self.launches: list[str] = []
        self._clock, theirs = socket.socketpair()
        self._clock.settimeout(STALL / 5)
        env = {**_OF_CONTROLLER, "CLOCK_START": str(self.now)}
        if not setup["ends_wake_scheduler"]:
            env["NODES_WITHOUT_EPILOG"] = "1"
        daemons.clear_state("slurm")
        for name, content in setup["state"].items():
            (STATE / name).write_bytes(base64.b64decode(content))
            shutil.chown(STATE / name, "slurm", "slurm")
        with theirs, _batch_policy():
            self._controller = daemons.resume_controller(env, theirs.fileno())
        self.pin = Pin(self._controller.pid, cpu, self.processor_seconds())
        nodes.register(setup, STALL)

    def run_until(self, end: int) -> None:
        """Run the clock to a time, or to the next launch."""
        self._order(f"run {end}")

    def jump(self, end: int) -> None:
        """Set the clock forward at once. Each timer that is then overdue fires once."""
        self._order(f"jump {end}")

    def end(self, job: int, status: int = 0) -> None:
        """End a running job's script with an exit status. The schedulers wait for the clock."""
        self._order(f"end {job} {status << 8}")

    def check(self) -> None:
        """Raise Failure if slurmctld has ended."""
        if (controller := self._controller).ended():
            raise Failure(f"slurmctld ended with {controller.returncode}: {tail(controller.log)}")

    def processor_seconds(self) -> float:
        """Return what slurmctld has used so far."""
        return _processor_seconds(Path(f"/proc/{self._controller.pid}/stat").read_text())

    def _order(self, order: str) -> None:
        began = progressed = time.monotonic()
        answer, scheduled = b"", None
        with contextlib.suppress(ConnectionError):
            self._clock.sendall(f"{order}\n".encode())
            while True:
                try:
                    if not (more := self._clock.recv(1 << 16)):
                        break
                except TimeoutError:
                    self.check()
                    earlier, scheduled = scheduled, self._scheduling_seconds()
                    if (
                        earlier not in (None, scheduled)
                        and time.monotonic() < began + _LONGEST_PASS
                    ):
                        progressed = time.monotonic()
                    if time.monotonic() >= progressed + STALL:
                        raise Failure(f"waited {STALL} s for slurmctld to come to rest") from None
                    continue
                *lines, answer = (answer + more).split(b"\n")
                if lines and lines[-1].isdigit():
                    self.now = int(lines.pop())
                    self.launches += map(bytes.decode, lines)
                    return
                self.launches += map(bytes.decode, lines)
        raise Failure("slurmctld died")

    def _scheduling_seconds(self) -> float:
        seconds = 0.0
        for thread in Path(f"/proc/{self._controller.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                if (stat := (thread / "stat").read_text()).split()[1] in _SCHEDULERS:
                    seconds += _processor_seconds(stat)
        return seconds


def _processor_seconds(stat: str) -> float:
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def _batch_policy() -> Iterator[None]:
    """Start programs in which no thread cuts in on the one that wakes it. On a rootless engine,
    that cannot be set for another user's process."""
    policy = os.sched_getscheduler(0)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    os.sched_setscheduler(0, policy, os.sched_param(0))
