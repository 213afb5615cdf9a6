"""The page's table of events. In a long trace, events that are alike share a row."""

import re
import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import hostlist

from slurmbed.actions.trace import text
from slurmbed.actions.trace.timeline import Event
from slurmbed.report.units import duration

MOST_EVENTS = 2000
# Of one kind that is neither a call nor a log line.
_MOST_OF_A_KIND = 200
# So many different failures keep a row each. Later ones share one for each hook.
_MOST_TROUBLES = 500
_NEVER_FOLDED = ("fault", "heal")
# Slurm's report of a Lua error names the state's address.
_ADDRESS = re.compile(r"0x[0-9a-f]+")
# hostlist reads these as a range, and refuses them in a name.
_NAME = re.compile(r"[\w.-]{1,253}", re.ASCII)


@dataclass(frozen=True)
class EventRow:
    """`first` is the earliest of the row's `count` events."""

    first: Event
    count: int
    hosts: str
    id: str
    words: str

    def __str__(self) -> str:
        return f"{text.clock(self.first['time'])} {self.words}"


@dataclass(frozen=True)
class EventTable:
    rows: list[EventRow]
    # For each event, its row.
    numbers: list[int]


def tabulate(events: Sequence[Event]) -> EventTable:
    kinds = Counter(event["kind"] for event in events)
    places: dict[Hashable, int] = {}
    groups: list[list[Event]] = []
    numbers, troubles = [], 0
    for number, event in enumerate(events):
        key = _likeness(event, kinds) if len(events) > MOST_EVENTS else None
        if key and key not in places and is_trouble(event):
            troubles += 1
            if troubles > _MOST_TROUBLES:
                key = "later", event["kind"], str(event.get("hook")), text.failed(event)
        numbers.append(place := places.setdefault(key or number, len(groups)))
        if place == len(groups):
            groups.append([])
        groups[place].append(event)
    return EventTable([_row(group) for group in groups], numbers)


def is_trouble(event: Event) -> bool:
    """Say whether a reader must find this event, however long the trace."""
    if event["kind"] == "call" and event["result"] is None and not event.get("exec"):
        return True
    warns = event["kind"] == "log" and event.get("level") == "warning"
    return warns or event["kind"] in _NEVER_FOLDED or text.failed(event)


def name_hosts(hosts: Iterable[str]) -> str:
    names = set(hosts)
    usual = [name for name in names if _NAME.fullmatch(name)]
    return ",".join(filter(None, [hostlist.collect_hostlist(usual), *sorted(names - {*usual})]))


def _likeness(event: Event, kinds: Counter[str]) -> Hashable:
    """Return what the events of one row have in common, or None for a row of its own."""
    kind = event["kind"]
    if kind in _NEVER_FOLDED:
        return None
    if is_trouble(event):
        return kind, _trouble(event)
    if kind == "call":
        return kind, str(event["runtime"]), str(event["hook"])
    if kind == "log":
        return kind, "", str(event.get("level"))
    return (kind,) if kinds[kind] > _MOST_OF_A_KIND else None


def _trouble(event: Event) -> str:
    fields = ("id", "runtime", "hook", "result", "error", "level", "message")
    return _ADDRESS.sub("", repr([event.get(name) for name in fields]))


def _row(group: list[Event]) -> EventRow:
    first, count = group[0], len(group)
    if count == 1:
        return EventRow(first, 1, first["host"], str(first.get("id") or ""), text.describe(first))
    ids = {str(event["id"]) for event in group if event.get("id")}
    until = f"until {text.clock(group[-1]['time'])}"
    if first["kind"] == "call" and not is_trouble(first):
        words = f"{first['hook']}: {count:,} successful calls of {first['runtime']} {until}"
        if timed := [event for event in group if "duration" in event]:
            slowest = max(timed, key=lambda event: event["duration"])
            median = statistics.median(event["duration"] for event in timed)
            words += (
                f" (median {duration(median, precise=True)},"
                f" longest {duration(slowest['duration'], precise=True)}"
                f" on {slowest['host']} at {text.clock(slowest['time'])})"
            )
    elif is_trouble(first) and len(set(map(_trouble, group))) == 1:
        words = f"{count:,} times {until}: {text.describe(first)}"
    else:
        words = f"{count:,} events {until}, the first: {text.describe(first)}"
    hosts = name_hosts(event["host"] for event in group)
    id = f"{len(ids):,} ids" if len(ids) > 1 else "".join(ids)
    return EventRow(first, count, hosts, id, words)
