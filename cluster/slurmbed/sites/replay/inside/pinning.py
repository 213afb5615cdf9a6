"""Keep slurmctld on one CPU, where its threads hand over far quicker, and off a crowded one."""

import contextlib
import os
import random
import time
from collections.abc import Mapping
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 2


class Pin:
    """`cpu` is the first choice, counted round the machine's. `used` is in processor seconds."""

    def __init__(self, pid: int, cpu: int, used: float) -> None:
        self._pid, self._cpus = pid, sorted(os.sched_getaffinity(0))
        self._last = time.monotonic(), used, self._idle_seconds()
        self._move(self._cpus[cpu % len(self._cpus)])

    def review(self, used: float) -> None:
        """Move the process if it has had to share its CPU while another stood idle."""
        then, used_then, idle_then = self._last
        if (seconds := time.monotonic() - then) < _SECONDS_BETWEEN_LOOKS:
            return
        self._last = then + seconds, used, (idle := self._idle_seconds())
        shares = {cpu: (idle[cpu] - idle_then[cpu]) / seconds for cpu in idle.keys() & idle_then}
        better = better_cpu(self._cpu, (used - used_then) / seconds, shares)
        # Two replays on one CPU both see the same, and only one of them is to leave.
        if better is not None and random.getrandbits(1):
            self._move(better)

    def _idle_seconds(self) -> dict[int, float]:
        rows = {row[0]: row for row in map(str.split, Path("/proc/stat").read_text().splitlines())}
        shown = (cpu for cpu in self._cpus if f"cpu{cpu}" in rows)
        return {cpu: int(rows[f"cpu{cpu}"][4]) / os.sysconf("SC_CLK_TCK") for cpu in shown}

    def _move(self, cpu: int) -> None:
        self._cpu = cpu
        for thread in os.listdir(f"/proc/{self._pid}/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), {cpu})


def better_cpu(own: int, used: float, idle: Mapping[int, float]) -> int | None:
    """Return a CPU to move to, given the share of its `own` that was `used`, and the idle ones."""
    best = max(idle, key=idle.__getitem__, default=own)
    taken = 1 - used - idle.get(own, 0)
    return best if best != own and taken > 0.4 and idle[best] > 0.6 else None
