"""What a change takes from jobs that have their nodes, which no request's fate shows."""

import math
from collections.abc import Iterator

from slurmbed.model.site.syntax import find
from slurmbed.sites.rehearse.requests.losses.conf_limits import LOWER
from slurmbed.sites.rehearse.requests.losses.harm import Harm, arrow, listing
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Place

_CGROUP, _SELECT, _GATHER = "cgroup.conf", "SelectTypeParameters", "JobAcctGatherParams"
# Each switch of cgroup.conf, with its percentages and their defaults.
_CONSTRAINTS: dict[str, dict[str, float]] = {
    "ConstrainRAMSpace": {"AllowedRAMSpace": 100, "MaxRAMPercent": 100},
    "ConstrainSwapSpace": {"AllowedSwapSpace": 0, "MaxSwapPercent": 100},
    "ConstrainDevices": {},
    "ConstrainCores": {},
}


def of_cluster(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    yield from _of_cgroups(old, new)
    yield from _of_memory(old, new)
    was, now = (side.site.value("vsizefactor") for side in (old, new))
    # At 0 there is no limit.
    if 0 < _percent(now, 0) < (_percent(was, 0) or math.inf):
        yield Harm("", "", "VSizeFactor", arrow(was, now), LOWER, new.at_setting("vsizefactor"))
    if _kills(new) and not _kills(old):
        effect = "a job that uses more memory than it asked for is killed"
        yield Harm("", "", _GATHER, "gains OverMemoryKill", effect, new.at_setting(_GATHER))


def _of_cgroups(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the constraints that start or stop to bind, and those that leave a job less."""
    before, after = _in_force(old), _in_force(new)
    if before and not _confines(new) and (kept := before & _written(new)):
        effect = f"{_CGROUP} still has {listing(kept)}, which nothing applies"
        place, fix = new.at_setting("taskplugin"), "Put `task/cgroup` back."
        yield Harm("", "", "TaskPlugin", "loses cgroup", effect, place, (), fix)
    for switch in sorted(after - before):
        place = new.at_setting("taskplugin") if switch in _written(old) else _at(new, switch)
        effect = "a job can no longer use more than it asked for"
        yield Harm("", "", switch, "starts to bind", effect, place)
    for switch in sorted(after & before):
        for key, default in _CONSTRAINTS[switch].items():
            was, now = (_value(side, key) for side in (old, new))
            if _percent(now, default) < _percent(was, default):
                yield Harm("", "", key, arrow(was, now), LOWER, _at(new, key))


def _of_memory(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield what follows if the site starts or stops to share out memory."""
    was, now = ("memory" in side.setting(_SELECT).lower() for side in (old, new))
    key = _SELECT.lower()
    if was == now or old.site.value(key) == new.site.value(key):
        return
    change, place = arrow(old.site.value(key), new.site.value(key)), new.at_setting(key)
    if now:
        effect = "jobs share a node only as far as its memory goes, and without a default take all"
        yield Harm("", "", _SELECT, change, effect, place)
    elif "ConstrainRAMSpace" in _in_force(old) & _in_force(new):
        effect = "jobs are allotted no memory, so ConstrainRAMSpace no longer holds them to any"
        yield Harm("", "", _SELECT, change, effect, place)


def _kills(side: ComparedSide) -> bool:
    return "overmemorykill" in map(str.lower, side.site.items(_GATHER.lower()))


def _confines(side: ComparedSide) -> bool:
    return bool(side.site.with_plugin("cgroup", "taskplugin"))


def _written(side: ComparedSide) -> set[str]:
    on = ("yes", "true", "up", "1")
    return {switch for switch in _CONSTRAINTS if _value(side, switch).lower() in on}


def _in_force(side: ComparedSide) -> set[str]:
    return _written(side) if _confines(side) else set()


def _value(side: ComparedSide, key: str) -> str:
    return pair.value if (pair := find(side.site.pairs(_CGROUP), key.lower())) else ""


def _at(side: ComparedSide, key: str) -> Place:
    pair = find(side.site.pairs(_CGROUP), key.lower())
    return (pair.file, pair.line) if pair else (_CGROUP, None)


def _percent(text: str, default: float) -> float:
    try:
        return float(text)
    except ValueError:
        return default
