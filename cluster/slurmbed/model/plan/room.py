"""What a large cluster takes of its engine's machine, and whether that is there."""

import re
from dataclasses import dataclass

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import cloud
from slurmbed.model.plan.model import Plan

# Below this many nodes, a look at the machine would take a good part of the boot.
WORTH_A_LOOK = 100
FILES = (
    "/proc/meminfo",
    "/proc/loadavg",
    "/proc/sys/kernel/pid_max",
    "/proc/sys/kernel/threads-max",
)

# Measured on idle nodes. Each slurmd also keeps a record of every other node.
_NODE, _EACH_OTHER, _CONTAINER = 2_200_000, 1_250, 12_000_000
_THREADS, _THREADS_OF_CONTAINER = 13, 20


@dataclass(frozen=True)
class Room:
    """What is free: bytes of memory, and threads under each of the kernel's limits, by name."""

    memory: int
    threads: dict[str, int]


def read(printed: str) -> Room:
    """Read `FILES`, one after another."""
    *_, load, pid_max, threads_max = printed.splitlines()
    used = int(load.split()[3].partition("/")[2])
    limits = {"kernel.pid_max": pid_max, "kernel.threads-max": threads_max}
    (available,) = re.findall(r"MemAvailable: *(\d+)", printed)
    return Room(int(available) * 1024, {name: int(most) - used for name, most in limits.items()})


def check(plan: Plan, room: Room, engine: int = 0) -> None:
    """Refuse the part of a plan that is on one engine."""
    count = sum(
        node.engine == engine and not cloud.starts_off(node) for node in plan.nodes.values()
    )
    containers = sum(host.engine == engine for host in plan.machines.values())
    memory = count * (_NODE + _EACH_OTHER * len(plan.nodes)) + containers * _CONTAINER
    threads = count * _THREADS + containers * _THREADS_OF_CONTAINER
    demand(f"{count:,} idle nodes", memory, threads, room)


def demand(what: str, memory: int, threads: int, room: Room) -> None:
    if memory > room.memory:
        raise SpecError(
            f"{what} need about {memory / 1e9:.1f} GB of memory, and the engine's "
            f"machine has {room.memory / 1e9:.1f} GB to give"
        )
    for name, free in room.threads.items():
        if threads > free:
            raise SpecError(
                f"{what} need about {threads:,} threads, and {name} leaves room for "
                f"{free:,}. Raise it with sysctl on the engine's machine"
            )
