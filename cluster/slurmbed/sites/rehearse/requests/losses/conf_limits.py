"""The limits and defaults in slurm.conf that a change lowers, or sets for the first time."""

import math
import re
from collections.abc import Iterator

from slurmbed.sites.rehearse.differences import Outcome
from slurmbed.sites.rehearse.requests.losses.harm import (
    Harm,
    Test,
    arrow,
    by_default,
    in_partitions,
    over,
    under,
)
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, counts, value_of
from slurmbed.slurm_text import times

LOWER, SMALLER, HIGHER = "a lower limit", "jobs get less by default", "a higher minimum"

# Each setting, and what of a job it limits.
_OF_CLUSTER = {
    "MaxArraySize": "index",
    "MaxJobCount": "jobs",
    "MaxTasksPerNode": "cpu each",
    "MaxStepCount": "",
    "MaxBatchRequeue": "",
    "OverTimeLimit": "",
}
# The limits among SchedulerParameters, with their defaults.
_OF_SCHEDULER = {
    "max_array_tasks": ("jobs", math.inf),
    "max_script_size": ("", 4 << 20),
    "max_submit_line_size": ("", 1 << 20),
}
_STRICTNESS = ("NO", "ANY", "ALL")


def of_cluster(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    def harm(key: str, item: str, was: str, now: str, *tests: Test) -> Harm:
        name = f"{key} {item}".strip()
        return Harm("", "", name, arrow(was, now), LOWER, new.at_setting(key), tests)

    for key, of in _OF_CLUSTER.items():
        was, now = old.setting(key), new.setting(key)
        # A release that lacks the setting shows nothing.
        if was and (most := _limit(now)) < _limit(was):
            # An array's indices lie below MaxArraySize.
            yield harm(key, "", was, now, over(of, most - (of == "index")))
    for item, (of, default) in _OF_SCHEDULER.items():
        was, now = (_item(side.setting("SchedulerParameters"), item) for side in (old, new))
        if (most := _limit(now, default)) < _limit(was, default):
            yield harm("SchedulerParameters", item, was, now, over(of, most))
    before, after = (counts(side.setting("Licenses"), "license") for side in (old, new))
    for of, count in before.items():
        if after[of] < count:
            name, test = of.removeprefix("license/"), over(of, after[of], together=True)
            yield harm("Licenses", name, str(count), str(after[of]), test)
    if _backfills(old) and not _backfills(new):
        effect = "het jobs never start, as only that scheduler starts them"
        builtin = "builtin" in new.setting("SchedulerType")
        key = "SchedulerType" if builtin else "SchedulerParameters"
        yield Harm("", "", key, "loses backfill", effect, new.at_setting(key))
    if strictness(new) > strictness(old):
        key, effect = "EnforcePartLimits", "a job over a partition's limits is refused"
        change = arrow(old.setting(key), new.setting(key))
        yield Harm("", "", key, change, effect, new.at_setting(key), (was_only("held"),))


def _backfills(side: ComparedSide) -> bool:
    off = "bf_interval=-1" in side.setting("SchedulerParameters").lower()
    return not (off or "builtin" in side.setting("SchedulerType"))


def strictness(side: ComparedSide) -> int:
    """Return how early EnforcePartLimits refuses a job, from 0 for never."""
    value = side.setting("EnforcePartLimits").upper()
    return _STRICTNESS.index(value) if value in _STRICTNESS else 0


def was_only(outcome: Outcome) -> Test:
    return lambda setback: setback.row.old.outcome == outcome


def of_partition(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the harms in a partition that both sides have. A limit that its nodes did not let a
    job reach takes nothing."""
    before, after = old.state.partitions[name], new.state.partitions[name]

    def harm(key: str, effect: str, test: Test) -> Harm:
        change = arrow(value_of(before, key), value_of(after, key))
        place = new.at_record("partition", name, key)
        return Harm("partition", name, key, change, effect, place, (in_partitions([name]), test))

    cpus = old.most(name, "cpu")
    for key, of, room in (
        ("MaxTime", "time", math.inf),
        ("MaxNodes", "node", len(old.members[name]) or math.inf),
        ("MaxCPUsPerNode", "cpu each", cpus),
        ("MaxCPUsPerSocket", "cpu each", cpus),
    ):
        if (most := _limit(value_of(after, key))) < min(room, _limit(value_of(before, key))):
            yield harm(key, LOWER, over(of, most, together=of == "cpu each"))
    fewest, least = (_limit(fields.get("MinNodes", ""), 0) for fields in (before, after))
    if least > max(1, fewest):
        yield harm("MinNodes", HIGHER, under("node", least))
    usual = min(_limit(before.get(key, "")) for key in ("DefaultTime", "MaxTime"))
    if (default := _limit(after.get("DefaultTime", ""))) < usual:
        yield harm("DefaultTime", SMALLER, by_default("time", default, "time"))
    grace = [
        _limit(side.state.partitions[name].get("OverTimeLimit", ""), math.nan)
        for side in (old, new)
    ]
    if not all(map(math.isnan, grace)):
        was, now = (
            _limit(side.setting("OverTimeLimit")) if math.isnan(own) else own
            for own, side in zip(grace, (old, new), strict=True)
        )
        if now < was:
            yield harm("OverTimeLimit", LOWER, over("", 0))
    if (key := _gives_whole_nodes(name, old)) and not _gives_whole_nodes(name, new) and cpus > 1:
        effect, tests = "a job no longer gets whole nodes", (in_partitions([name]), _is_smaller)
        if key == "SelectType":
            change = arrow(old.setting(key), new.setting(key))
            yield Harm("", "", key, change, effect, new.at_setting(key), tests)
        else:
            yield harm(key, effect, _is_smaller)
    yield from _memory(name, old, new)
    yield from _per_gpu(name, old, new)


def _gives_whole_nodes(partition: str, side: ComparedSide) -> str:
    """Return the key by which each job in a partition gets whole nodes, if there is one."""
    if side.setting("SelectType").endswith("linear"):
        return "SelectType"
    own = side.state.partitions[partition]
    whole = ("EXCLUSIVE", "NODE", "TOPO")
    return next((key for key in ("OverSubscribe", "Exclusive") if own.get(key) in whole), "")


def _is_smaller(setback: Setback) -> bool:
    return setback.less == "cpu" or (setback.less == "mem" and "NumCPUs" in setback.row.rewritten)


def _memory(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Compare the memory that a job of one CPU, and one of a whole node, gets and may have."""
    sizes = [1] if math.isinf(cpus := old.most(name, "cpu")) else [1, cpus]
    for stem in ("MaxMemPer", "DefMemPer"):
        (was_own, was_key, was), (own, key, now) = (
            _memory_rule(side, name, stem) for side in (old, new)
        )
        before = [_megabytes(was_key, was, size) for size in sizes]
        after = [_megabytes(key, now, size) for size in sizes]
        if any(a < min(b, old.most(name, "mem")) for a, b in zip(after, before, strict=True)):
            change = arrow(was if was_key == key or not was else f"{was_key}={was}", now)
            of = "mem per cpu" if key.endswith("CPU") else "mem each"
            test = over(of, int(now))
            if stem == "DefMemPer":
                test = by_default(of, int(now), "mem", "mem-per-cpu", "mem-per-gpu")
            effect, tests = LOWER if stem == "MaxMemPer" else SMALLER, (in_partitions([name]), test)
            place = new.at_record("partition", name, key) if own else new.at_setting(key)
            whose = ("partition", name) if own or was_own else ("", "")
            yield Harm(*whose, key, change, effect, place, tests)


def _memory_rule(side: ComparedSide, partition: str, stem: str) -> tuple[bool, str, str]:
    """Return whether a partition has a setting of its own, and the key and value that hold."""
    for own, fields in ((True, side.state.partitions[partition]), (False, side.state.settings)):
        for key in (f"{stem}CPU", f"{stem}Node"):
            if (value := value_of(fields, key)).isdecimal() and int(value):
                return own, key, value
    return False, "", ""


def _megabytes(key: str, value: str, cpus: float) -> float:
    return _limit(value) * (cpus if key.endswith("CPU") else 1)


def _per_gpu(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Compare the defaults for each GPU."""
    for key in ("DefMemPerGPU", "DefCpuPerGPU"):
        own = [
            _item(side.state.partitions[name].get("JobDefaults", ""), key) for side in (old, new)
        ]
        was, now = (
            value or _item(side.setting("JobDefaults"), key)
            for value, side in zip(own, (old, new), strict=True)
        )
        if was and now and int(now) < int(was) and old.most(name, "gres/gpu"):
            place = new.at_record("partition", name, key) if own[1] else new.at_setting(key)
            whose = ("partition", name) if any(own) else ("", "")
            yield Harm(*whose, key, arrow(was, now), SMALLER, place)


def _item(text: str, key: str) -> str:
    return match[1] if (match := re.search(rf"(?i)\b{key}=(\d{{1,18}})", text)) else ""


def _limit(text: str, otherwise: float = math.inf) -> float:
    """Read a number, with or without its unit, or a time in minutes."""
    if text.upper() in ("UNLIMITED", "INFINITE"):
        return math.inf
    if match := re.fullmatch(r"(\d{1,18})( \w+)?", text):
        return int(match[1])
    return otherwise if (length := times.minutes(text)) is None else length
