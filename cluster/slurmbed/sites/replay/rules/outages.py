"""The times for which nodes were out of service, as scontrol's commands."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from slurmbed.model.site import ranges
from slurmbed.model.site.capture import Capture
from slurmbed.sites.replay.rules.timeline import (
    Stay,
    TimedCommand,
    last_start,
    soon_after,
    stays_on,
)
from slurmbed.sites.workload.records import Workload

_NEVER = 2**62
# sacctmgr's short names of states. All others are of power saving.
_OUT = re.compile(r"DOWN|DRAIN|DRNG|FAIL|BOOT|INVAL|FUTR")
# A node that was asleep, rebooting or in maintenance had no job to lose.
_KILLS = ("DOWN", "DOWN*", "DRAIN*")
# An event that comes within so many seconds of a job's end was waiting for it, and its epilog.
_EPILOG = 300


class Outage(NamedTuple):
    """A node takes no job from `start` to `end`. If it is `down`, it loses those that it has."""

    start: int
    end: int
    down: bool


class StateChange(NamedTuple):
    at: int
    state: str
    node: str


def read_outages(capture: Capture) -> dict[str, list[Outage]]:
    """Return each node's events, and what kept it out at the capture."""
    found = defaultdict[str, list[Outage]](list)
    for node, start, end, state in capture.events() or ():
        if _OUT.match(state):
            found[node].append(Outage(start, end or _NEVER, state in _KILLS))
    for node, fields in (capture.nodes() or {}).items():
        flags = {*fields.get("State", "").split("+")}
        since = re.search(r"@(\d+)\]$", fields.get("Reason", ""))
        if since and flags & {"DOWN", "DRAIN", "FAIL"}:
            # Of a node that is still draining, the database has no event yet.
            down = "DOWN" in flags and not found[node]
            found[node].append(Outage(int(since[1]), _NEVER, down))
    return found


def state_changes(outages: Mapping[str, Sequence[Outage]], workload: Workload) -> list[StateChange]:
    """Return what happens to the nodes, from the period's start on."""
    first, last = workload.period
    stays, changes = stays_on(outages, workload), []
    for node, recorded in outages.items():
        fitted = (_fitted(one, stays[node], first) for one in recorded)
        within = sorted(one for one in fitted if max(one.start, first) < one.end)
        for spell in _spells([one for one in within if one.start <= last]):
            start, end = spell[0].start, max(one.end for one in spell)
            down = next((one.start for one in spell if one.down), None)
            if down is None or down > max(start, first):
                changes.append(StateChange(max(start, first), "DRAIN", node))
            if down is not None:
                changes.append(StateChange(max(down, first), "DOWN", node))
            # A job that is late in a replay must not be stranded by what the record leaves open.
            if end < _NEVER or start > first:
                changes.append(StateChange(min(end, last + 1), "RESUME", node))
    return changes


def commands(changes: Sequence[StateChange], nodes: Collection[str]) -> Iterator[TimedCommand]:
    """Yield the commands for a side that has these nodes in service."""
    together = defaultdict[tuple[int, str], list[str]](list)
    for at, state, node in changes:
        if node in nodes:
            together[at, state].append(node)
    for (at, state), names in together.items():
        argv = ["scontrol", "update", f"NodeName={ranges.collect(names)}", f"State={state}"]
        if state != "RESUME":
            argv.append("Reason=recorded outage")
        yield {"at": at, "argv": argv, "what": f"the outage of {ranges.brief(names)}"}


def _fitted(outage: Outage, stays: Sequence[Stay], period_start: int) -> Outage:
    """Return an outage as the node's jobs show it to have been.

    Slurm records a drain only once the node is empty. It came after the last job's start.
    """
    start, end, down = outage
    place = bisect_left(stays, start + 1, key=attrgetter("start"))
    before = stays[:place]
    if place < len(stays):
        end = min(end, stays[place].start)
    if down or not any(stay.end > max(start - _EPILOG, period_start) for stay in before):
        return Outage(start, end, down)
    started = last_start(before, period_start)
    room = min((stay.end for stay in before if stay.end > started), default=started)
    latest = min(room, max(start, started + 1))
    return Outage(soon_after(started, latest, period_start), end, down)


def _spells(outages: Sequence[Outage]) -> list[list[Outage]]:
    """Group sorted outages that follow one another without a break."""
    spells, end = list[list[Outage]](), 0
    for outage in outages:
        if outage.start > end:
            spells.append([])
        spells[-1].append(outage)
        end = max(end, outage.end)
    return spells
