"""The page's table of events. In a long trace, events that are alike share a row."""

import re
import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import hostlist

from slurmbed.actions.trace import text
from slurmbed.actions.trace.timeline import Event
from slurmbed.report.model import Item, Styled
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


class EventTable:
    """`rows` are in the order of their first events."""

    def __init__(self, events: Sequence[Event]) -> None:
        self.rows: list[Item] = []
        self._by_event: dict[int, Item] = {}
        for number, group in enumerate(_groups(events)):
            self.rows.append(row := _row(group, f"e{number}"))
            self._by_event |= dict.fromkeys(map(id, group), row)

    def row_of(self, event: Event) -> Item:
        return self._by_event[id(event)]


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


def _groups(events: Sequence[Event]) -> Iterable[list[Event]]:
    """Return the events of each row."""
    kinds = Counter(event["kind"] for event in events)
    groups: dict[Hashable, list[Event]] = {}
    troubles = 0
    for number, event in enumerate(events):
        key = _likeness(event, kinds) if len(events) > MOST_EVENTS else None
        if key and key not in groups and is_trouble(event):
            troubles += 1
            if troubles > _MOST_TROUBLES:
                key = "later", event["kind"], str(event.get("hook")), text.failed(event)
        groups.setdefault(key or number, []).append(event)
    return groups.values()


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


def _row(group: list[Event], anchor: str) -> Item:
    first, kind = group[0], group[0]["kind"]
    ids = {str(event["id"]) for event in group if event.get("id")}
    id = f"{len(ids):,} ids" if len(ids) > 1 else "".join(ids)
    hosts, words = first["host"], text.describe(first)
    if len(group) > 1:
        hosts = Styled(name_hosts(event["host"] for event in group), "many")
        words = _summary(group)
    style = "failed" if text.failed(first) else "fault" if kind == "fault" else ""
    return Item([(text.clock(first["time"]), hosts, kind, id, words)], style=style, anchor=anchor)


def _summary(group: list[Event]) -> str:
    first, count = group[0], len(group)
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
        return words
    if is_trouble(first) and len(set(map(_trouble, group))) == 1:
        return f"{count:,} times {until}: {text.describe(first)}"
    return f"{count:,} events {until}, the first: {text.describe(first)}"
