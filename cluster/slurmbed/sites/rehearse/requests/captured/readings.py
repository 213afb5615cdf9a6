"""What a job's user may have asked for. Slurm's record does not tell that from what a default or
the site's Lua filled in, and a change can give those two different fates."""

import itertools
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from slurmbed.sites.rehearse.differences import Fate
from slurmbed.sites.rehearse.requests.captured import room
from slurmbed.sites.rehearse.requests.captured.rules import Rulebook
from slurmbed.sites.rehearse.requests.captured.scripts import ScriptUse
from slurmbed.sites.workload.asked import Asked, by_name, spelt
from slurmbed.sites.workload.past import PastRequest
from slurmbed.slurm_text import times, tres

_OF_SIZE = {"mem": ("--mem=", "--mem-per-cpu="), "placing": ("--constraint=",)}
_OF_NAMES = {"partition": "Partition", "qos": "QOS", "account": "Account"}


class Reading(NamedTuple):
    """The job runs if one of its `ways` does. The reading can be right only if the old side's Lua
    gives the parts in `scripted` their recorded values."""

    ways: tuple[Asked, ...]
    scripted: tuple[str, ...] = ()


class Readings:
    def __init__(self, old: Rulebook, new: Rulebook, use: ScriptUse) -> None:
        self._books, self._use = (old, new), use
        self._names, self._amounts = cache(self._default_names), cache(self._default_amounts)

    def of_waiting(self, asked: Asked) -> list[Reading]:
        """Slurm keeps a waiting job's names, and looks at each of its partitions by itself.

        A reservation that is still to come hides the limits, so a job is also read without it.
        """
        parts = self._amounts(asked.partition, asked.time, asked.size)
        names = asked.partition.split(",")
        more = tuple(option for option in asked.more if not option.startswith("--reservation="))
        return [
            Reading(tuple(_without(one, gone)._replace(partition=name) for name in names))
            for one in dict.fromkeys([asked._replace(more=more), asked])
            for gone in _subsets(parts)
        ]

    def of_past(self, past: PastRequest) -> list[Reading]:
        """Return first the request as it is recorded, then without each default that is moved.

        If the Lua can tell tasks from CPUs, it comes with each split that it may have had.
        """
        asked = past.asked
        parts = self._names(*asked[:4]) + self._amounts(asked.partition, asked.time, asked.size)
        sizes = [asked.size, past.least] if past.least else [asked.size]
        if self._use.mentions("cpus"):
            sizes = [split for size in sizes for split in _splits(size, past.tasks, past.width)]
        if not parts and sizes == [asked.size]:
            return [Reading((asked,))]
        sized = (asked._replace(size=size) for size in sizes)
        return [Reading((_without(one, gone),)) for one in sized for gone in _subsets(parts)]

    def of_scripted(self, asked: Asked) -> list[Reading]:
        """Return the request without each part that the Lua may have set, and without them all."""
        parts = []
        for part in (*_OF_NAMES, "time", *_OF_SIZE):
            texts = self._use.settings(part, given=False)
            may_set = None in texts or (texts and part not in _OF_NAMES)
            if part in _OF_NAMES:
                names = (name for text in texts if text for name in text.split(","))
                may_set = may_set or getattr(asked, part) in names
            if may_set and _without(asked, [part]) != asked:
                parts.append(part)
        choices = dict.fromkeys([*((part,) for part in parts), tuple(parts)])
        return [Reading((_without(asked, gone),), gone) for gone in choices if gone]

    def _default_names(self, user: str, account: str, partition: str, qos: str) -> tuple[str, ...]:
        def defaults(book: Rulebook) -> tuple[str, str, str]:
            own = book.default_qos(user, account, partition)
            return book.default_partition, own, book.default_account(user)

        sides = zip(_OF_NAMES, (partition, qos, account), *map(defaults, self._books), strict=True)
        return tuple(
            part for part, recorded, was, now in sides if recorded and recorded == was != now
        )

    def _default_amounts(self, partition: str, time: str, size: tuple[str, ...]) -> tuple[str, ...]:
        was, now = (book.of_partition(partition.partition(",")[0]) for book in self._books)
        if not (was.pool and now.pool):
            return ()
        parts = ["time"] if time and time == was.default_time != now.default_time else []
        own, (per_node, per_cpu) = room.size_of(size), was.pool.default_mem
        if not (per_node or per_cpu):
            # A job then gets all of its nodes' memory.
            memories = [{shape.mem for shape, _ in pool.shapes} for pool in (was.pool, now.pool)]
            is_moved = memories[0] != memories[1] or any(now.pool.default_mem)
            is_default = own.mem in memories[0]
        else:
            is_moved = was.pool.default_mem != now.pool.default_mem
            is_default = _is_memory(own, per_node, per_cpu)
        return (*parts, "mem") if is_moved and is_default else tuple(parts)


def is_as_recorded(asked: Asked, parts: Collection[str], fate: Fate) -> bool:
    """Say whether a job that was sent without these parts was given the recorded ones."""
    job, size = fate.job, room.size_of(asked.size)
    limit = job.get("TimeLimit", "")
    memory = (tres.amount("mem", job.get(f"MinMemory{of}", "")) or 0 for of in ("Node", "CPU"))
    same = {
        **{
            part: getattr(asked, part) in job.get(k, "").split(",") for part, k in _OF_NAMES.items()
        },
        "time": asked.time in (limit, str(times.minutes(limit))),
        "mem": _is_memory(size, *memory),
        "placing": size.constraint == job.get("Features", ""),
    }
    return all(same[part] for part in parts)


def _is_memory(size: room.Size, per_node: int, per_cpu: int) -> bool:
    """Say whether a size has so much memory, in whichever of the two ways it is spelt."""
    nodes, cpus = max(size.least_nodes, 1), max(size.tasks, 1) * max(size.width, 1)
    total = size.mem * nodes + size.mem_per_cpu * cpus
    if per_cpu and size.mem and not (size.least_nodes == size.most_nodes > 0):
        # The number of nodes is not known, so any whole number of CPUs will do.
        return size.mem % per_cpu == 0
    return bool(total) and total == per_node * nodes + per_cpu * cpus


@lru_cache(maxsize=1 << 16)
def _splits(options: tuple[str, ...], tasks: int, width: int) -> list[tuple[str, ...]]:
    """Return a size with its CPUs in so many `tasks`, or in tasks of this `width`. If neither
    is known, return it as it is and at the other extreme: a task for each CPU, or for each node."""
    size = room.size_of(options)
    cpus, nodes = size.tasks * max(size.width, 1), max(size.most_nodes, 1)

    def split(count: int) -> tuple[str, ...]:
        if count == size.tasks:
            return options
        given = {"ntasks": str(count), "cpus-per-task": str(cpus // count) if count < cpus else ""}
        given["ntasks-per-core"] = room.NO_TASK_LIMIT if count == cpus else ""
        return spelt(by_name(options) | given)

    def divides(count: int) -> bool:
        return nodes <= count <= cpus and cpus % count == 0

    if divides(told := tasks or (width and cpus // width)):
        return [split(told)]
    counts = (size.tasks, cpus, size.most_nodes)
    return [*dict.fromkeys([options, *(split(count) for count in counts if divides(count))])]


def _without(asked: Asked, parts: Collection[str]) -> Asked:
    starts = tuple(start for part in parts for start in _OF_SIZE.get(part, ()))
    return Asked(
        asked.user,
        "" if "account" in parts else asked.account,
        "" if "partition" in parts else asked.partition,
        "" if "qos" in parts else asked.qos,
        "" if "time" in parts else asked.time,
        tuple(option for option in asked.size if not option.startswith(starts)),
        asked.more,
        asked.command,
    )


def _subsets(parts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for count in range(len(parts) + 1):
        yield from itertools.combinations(parts, count)
