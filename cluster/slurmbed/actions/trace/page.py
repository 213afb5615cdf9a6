"""The timeline as one page: what the template `timeline.html` shows."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from slurmbed.actions.trace import folding, lanes, rows, text
from slurmbed.actions.trace.axis import Axis
from slurmbed.actions.trace.timeline import Event
from slurmbed.live.slurm.records import Record
from slurmbed.report import page
from slurmbed.report.model import Item, Section, Styled
from slurmbed.report.units import counted, duration

_SLIVER = 0.03
_MOST_LULLS, _MOST_JOBS = 200, 500
_FINE = ("PENDING", "RUNNING", "SUSPENDED", "COMPLETED")
_NODE_HOOKS = ("setup", "task_init", "run", "cleanup")
_LABELLED = ("publish", "stage", "add-node", "remove-node", "power", "repair")
_FATES = {"lost": "lost with its host", "running": "still running"}


class Mark(NamedTuple):
    """A shape in a lane, whose `place` is CSS. It links to a `row` of the table, if any."""

    style: str
    place: str
    label: str = ""
    row: Item | None = None
    title: str = ""


def render(
    title: str,
    slurm: str,
    hosts: Sequence[str],
    events: Sequence[Event],
    jobs: Sequence[Record] | None,
) -> str:
    """`jobs` is None if Slurm could not be asked."""
    table = rows.EventTable(events)
    by_host = lanes.arrange(events, hosts, jobs or ())
    times = [time for event in events for time in (event["time"], lanes.end_of(event))]
    bars = [bar for lane in by_host.values() for bar in lane.bars]
    axis = Axis([*times, *(time for bar in bars for time in (bar.start, bar.end))])
    by_name = folding.fold_hosts(by_host)
    crowded = folding.fold_bars(by_name, axis)
    drawn = by_name | crowded
    lulls = heapq.nlargest(_MOST_LULLS, axis.lulls, key=lambda lull: lull[1] - lull[0])
    states = [job.state for job in jobs or ()]
    unlisted = Counter(state for state in states if state in _FINE and len(states) > _MOST_JOBS)
    folds = {
        f"{len(by_host):,} hosts share {len(by_name)} lanes": len(by_name) < len(by_host),
        f"in {len(crowded)} of the lanes, a bar stands for all that began close together": crowded,
        f"only the {len(lulls)} longest of {len(axis.lulls):,} skipped times are shaded": (
            len(lulls) < len(axis.lulls)
        ),
        f"{unlisted.total():,} jobs that did not fail are only counted": unlisted,
        f"{len(events):,} events share {len(table.rows):,} rows": len(table.rows) < len(events),
    }
    subtitle = f"Slurm {slurm}"
    if events:
        subtitle += f" · {datetime.fromtimestamp(events[0]['time'], UTC):%Y-%m-%d %H:%M} UTC"
    return page.render(
        "timeline.html",
        title=title,
        subtitle=subtitle,
        counts=_counts(events, len(states)),
        folded=[words for words, holds in folds.items() if holds],
        axis=axis,
        lulls=[(_extent(axis, *lull), duration(lull[1] - lull[0], precise=True)) for lull in lulls],
        lanes=[(name, lane, _marks(lane, axis, table)) for name, lane in drawn.items()],
        hooks=_NODE_HOOKS,
        sections=[_jobs(jobs, unlisted), _events(table)],
    )


def _counts(events: Sequence[Event], jobs: int) -> list[Styled]:
    calls = [event for event in events if event["kind"] == "call"]
    counts = (
        (jobs, "job", ""),
        (len(calls), "hook call", ""),
        (sum(map(text.failed, calls)), "failure", "failed"),
        (sum(event["kind"] == "fault" for event in events), "fault", "fault"),
    )
    return [Styled(counted(count, noun), style) for count, noun, style in counts if count]


def _marks(lane: lanes.Lane, axis: Axis, table: rows.EventTable) -> Iterator[Mark]:
    for span in lane.faults:
        where = f" {span.event['host']}" if lane.hosts > 1 else ""
        label = f"{span.event.get('fault', 'fault')}{where}"
        place = _extent(axis, span.event["time"], span.end)
        yield Mark("fault", place, label, table.row_of(span.event))
    for bar in lane.bars:
        yield from _bar(bar, lane.hosts, axis, table)
    # The events of one row have one mark in each stretch of time.
    points = {
        (table.row_of(event).anchor, int(axis.place(event["time"]) * folding.STRETCHES)): event
        for event in reversed(lane.points)
    }
    for event in reversed(points.values()):
        style = "point failed" if text.failed(event) else "point"
        label = event["kind"] if event["kind"] in _LABELLED else ""
        yield Mark(style, f"left:{axis.place(event['time']):.4%}", label, table.row_of(event))


def _bar(bar: lanes.Bar, hosts: int, axis: Axis, table: rows.EventTable) -> Iterator[Mark]:
    """Yield the bar, its label and its hooks."""
    level = f";--row:{bar.row}"
    failures = [f"{call['hook']} failed" for call in bar.calls if text.failed(call)]
    share = f" on {bar.hosts:,} of {hosts:,}" if 1 < bar.hosts < hosts else ""
    label = ": ".join([bar.label.strip() + share, *failures[:1]])
    length = duration(bar.end - bar.start, precise=True)
    title = ", ".join(filter(None, [label, length, _FATES.get(bar.fate)]))
    place = _extent(axis, bar.start, bar.end) + level
    yield Mark(f"bar {bar.style} {bar.fate}", place, title=title)
    # A label may run on as far as the next bar, and follows a bar that is only a sliver.
    left, right, limit = map(axis.place, (bar.start, bar.end, bar.room))
    if right - left < min(_SLIVER, limit - right):
        yield Mark("label beside", _extent(axis, bar.end, bar.room) + level, label)
    else:
        yield Mark("label", _extent(axis, bar.start, bar.room) + level, label)
    alike: dict[str, list[Event]] = defaultdict(list)
    for call in bar.calls:
        alike[table.row_of(call).anchor].append(call)
    for calls in alike.values():
        first = calls[0]
        hook = first["hook"] if first["hook"] in _NODE_HOOKS else "other"
        tone = "failed" if text.failed(first) else hook
        start = min(call["time"] for call in calls)
        place = _extent(axis, start, max(lanes.end_of(call) for call in calls)) + level
        yield Mark(f"hook {tone}", place, row=table.row_of(first))


def _jobs(jobs: Sequence[Record] | None, unlisted: Counter[str]) -> Section:
    """Jobs in the `unlisted` states are only counted."""
    if jobs is None:
        return Section(paragraphs=["No controller answered, so jobs and their names are missing."])
    items = [Item([("", counted(unlisted[state], "job"), "", state, "")]) for state in unlisted]
    for job in jobs:
        if job.state not in unlisted:
            cells = (job.id, job.name, job.user, job.state, job.nodes)
            items.append(Item([cells], style="" if job.state in _FINE else "failed"))
    return Section("Jobs", items, ("Id", "Name", "User", "State", "Nodes"))


def _events(table: rows.EventTable) -> Section:
    if not table.rows:
        return Section(paragraphs=["The trace has no events."])
    return Section("Events", table.rows, ("Time", "Host", "Kind", "Id", "What happened"))


def _extent(axis: Axis, start: float, end: float) -> str:
    left = axis.place(start)
    return f"left:{left:.4%};width:{max(axis.place(end) - left, 0):.4%}"
