"""The timeline as one page. It is built as a tree and holds no script, so text stays text."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element

from slurmbed.actions.trace import folding, lanes, rows, text
from slurmbed.actions.trace.axis import Axis
from slurmbed.actions.trace.jobs import JobRow
from slurmbed.actions.trace.timeline import Event
from slurmbed.base.markup import add, new_page, written

_ZOOMS = (1, 4, 16, 64)
_TICKS = 8
_SLIVER = 0.03
_MOST_LULLS, _MOST_JOBS = 200, 500
_FINE = ("PENDING", "RUNNING", "SUSPENDED", "COMPLETED")
_NODE_HOOKS = ("setup", "task_init", "run", "cleanup")
_LEGEND = {
    **{hook: hook for hook in _NODE_HOOKS},
    "other": "other hooks",
    "failed": "failure",
    "fault": "fault",
    "lull": "time skipped",
}
_FATES = {"lost": "lost with its host", "running": "still running"}
_ADVICE = (
    "Failures are never folded with successes. "
    "To unfold a part, give slurmbed trace --job or --host."
)


def render(
    title: str,
    slurm: str,
    hosts: Sequence[str],
    events: Sequence[Event],
    jobs: Sequence[JobRow] | None,
) -> str:
    """`jobs` is None if Slurm could not be asked."""
    page, body = new_page(f"{title}: slurmbed timeline", Path(__file__).with_suffix(".css"))
    _header(body, title, slurm, events, jobs)
    notice = add(body, "p", "folded")
    table = rows.tabulate(events)
    folded = [
        *_chart(body, events, table, lanes.arrange(events, hosts, jobs or ())),
        *_jobs(body, jobs),
        *_events(body, table),
    ]
    if folded:
        notice.text = f"Folded: {'; '.join(folded)}. {_ADVICE}"
    else:
        body.remove(notice)
    return written(page)


def _header(
    body: Element, title: str, slurm: str, events: Sequence[Event], jobs: Sequence[JobRow] | None
) -> None:
    header = add(body, "header")
    add(header, "h1", words=title)
    since = events and datetime.fromtimestamp(events[0]["time"], UTC)
    add(
        header, "p", "quiet", f"Slurm {slurm}" + (f" · {since:%Y-%m-%d %H:%M} UTC" if since else "")
    )
    calls = [event for event in events if event["kind"] == "call"]
    for count, noun, style in (
        (len(jobs or ()), "job", ""),
        (len(calls), "hook call", ""),
        (sum(map(text.failed, calls)), "failure", "failed"),
        (sum(event["kind"] == "fault" for event in events), "fault", "fault"),
    ):
        if count:
            add(header, "span", f"count {style}", f"{count:,} {noun}{'s' * (count != 1)}")


def _chart(
    body: Element, events: Sequence[Event], table: rows.Table, by_host: dict[str, lanes.Lane]
) -> list[str]:
    """Return what was folded, as do `_jobs` and `_events`."""
    bars = [bar for lane in by_host.values() for bar in lane.bars]
    axis = Axis(
        [
            *(time for event in events for time in (event["time"], lanes.end_of(event))),
            *(time for bar in bars for time in (bar.start, bar.end)),
        ]
    )
    figure = add(body, "figure")
    chart = add(add(figure, "div", "scroll"), "div", "chart")
    ruler = _track(chart, "", "ruler")
    for zoom in _ZOOMS:
        for step in range(_TICKS * zoom):
            place = (step + 0.5) / (_TICKS * zoom)
            label = f"{axis.time(place) - axis.start:.{2 + (zoom > 4)}f} s"
            add(ruler, "span", f"tick x{zoom}", label, style=f"left:{place:.4%}")
    behind = add(chart, "div", "behind")
    for start, end in heapq.nlargest(_MOST_LULLS, axis.lulls, key=lambda lull: lull[1] - lull[0]):
        lull = add(behind, "div", "lull", style=_extent(axis, start, end))
        add(lull, "span", words=text.duration(end - start))
    by_name = folding.fold_hosts(by_host)
    crowded = folding.fold_bars(by_name, axis)
    for name, lane in (by_name | crowded).items():
        track = _track(chart, name, "lane", lane.hosts, style=f"--rows:{lane.rows}")
        _lane(track, lane, axis, table)
    _caption(figure)

    folded = {
        f"{len(by_host):,} hosts share {len(by_name)} lanes": len(by_name) < len(by_host),
        f"in {len(crowded)} of the lanes, a bar stands for all that began close together": crowded,
        f"only the {_MOST_LULLS} longest of {len(axis.lulls):,} skipped times are shaded": (
            len(axis.lulls) > _MOST_LULLS
        ),
    }
    return [words for words, holds in folded.items() if holds]


def _caption(figure: Element) -> None:
    caption = add(figure, "figcaption")
    for style, label in _LEGEND.items():
        add(caption, "span", f"key {style}", label)
    zooms = add(caption, "span", "zoom")
    for zoom in _ZOOMS:
        checked = {"checked": ""} if zoom == 1 else {}
        add(zooms, "input", "", None, type="radio", name="zoom", id=f"x{zoom}", **checked)
        add(zooms, "label", words=f"{zoom}\N{MULTIPLICATION SIGN}").set("for", f"x{zoom}")


def _track(chart: Element, name: str, kind: str, hosts: int = 1, **attributes: str) -> Element:
    row = add(chart, "div", kind, None, **attributes)
    heading = add(row, "div", "host", name, title=name)
    if hosts > 1:
        add(heading, "small", words=f"{hosts:,} hosts")
    return add(row, "div", "track")


def _lane(track: Element, lane: lanes.Lane, axis: Axis, table: rows.Table) -> None:
    for span in lane.faults:
        extent = _extent(axis, span.event["time"], span.end)
        link = _link(track, "fault", table, span.number, extent)
        where = f" {span.event['host']}" * (lane.hosts > 1)
        add(link, "span", words=f"{span.event.get('fault', 'fault')}{where}")
    for bar in lane.bars:
        _bar(track, bar, lane.hosts, axis, table)
    # The events of one row have one mark in each stretch of time.
    points = {
        (table.numbers[number], int(axis.place(event["time"]) * folding.STRETCHES)): (number, event)
        for number, event in reversed(lane.points)
    }
    for number, event in reversed(points.values()):
        place = f"left:{axis.place(event['time']):.4%}"
        link = _link(track, "point" + " failed" * text.failed(event), table, number, place)
        if event["kind"] in ("publish", "stage", "add-node", "remove-node", "power", "repair"):
            add(link, "span", words=event["kind"])


def _bar(track: Element, bar: lanes.Bar, hosts: int, axis: Axis, table: rows.Table) -> None:
    row = f";--row:{bar.row}"
    failures = [f"{call['hook']} failed" for _, call in bar.calls if text.failed(call)]
    share = f" on {bar.hosts:,} of {hosts:,}" * (1 < bar.hosts < hosts)
    label = ": ".join([bar.label.strip() + share, *failures[:1]])
    summary = filter(None, [label, text.duration(bar.end - bar.start), _FATES.get(bar.fate)])
    extent = _extent(axis, bar.start, bar.end)
    add(track, "div", f"bar {bar.style} {bar.fate}", style=extent + row, title=", ".join(summary))
    # A label may run on as far as the next bar, and follows a bar that is only a sliver.
    left, right, limit = map(axis.place, (bar.start, bar.end, bar.room))
    sliver = right - left < min(_SLIVER, limit - right)
    room = _extent(axis, bar.end if sliver else bar.start, bar.room)
    add(track, "div", f"label {'beside' * sliver}", label, style=room + row)
    alike: dict[int, list[lanes.Numbered]] = defaultdict(list)
    for number, call in bar.calls:
        alike[table.numbers[number]].append((number, call))
    for calls in alike.values():
        number, first = calls[0]
        hook = first["hook"] if first["hook"] in _NODE_HOOKS else "other"
        start = min(call["time"] for _, call in calls)
        extent = _extent(axis, start, max(lanes.end_of(call) for _, call in calls))
        _link(
            track, f"hook {'failed' if text.failed(first) else hook}", table, number, extent + row
        )


def _jobs(body: Element, jobs: Sequence[JobRow] | None) -> list[str]:
    if jobs is None:
        add(body, "p", "quiet", "No controller answered, so jobs and their names are missing.")
    if not jobs:
        return []
    lines = _table(body, "Jobs", "Id", "Name", "User", "State", "Nodes")
    counted = Counter(job.state for job in jobs if job.state in _FINE and len(jobs) > _MOST_JOBS)
    for state, count in counted.items():
        _line(lines, "", ("", f"{count:,} job{'s' * (count > 1)}", "", state, ""))
    for job in jobs:
        if job.state not in counted:
            cells = (job.id, job.name, job.user, job.state, rows.name_hosts(job.nodes))
            _line(lines, "" if job.state in _FINE else "failed", cells)
    return [f"{counted.total():,} jobs that did not fail are only counted"] if counted else []


def _events(body: Element, table: rows.Table) -> list[str]:
    if not table.rows:
        add(body, "p", "quiet", "The trace has no events.")
        return []
    lines = _table(body, "Events", "Time", "Host", "Kind", "Id", "What happened")
    for number, row in enumerate(table.rows):
        kind = row.first["kind"]
        style = "failed" if text.failed(row.first) else "fault" * (kind == "fault")
        cells = (text.clock(row.first["time"]), row.hosts, kind, row.id, row.words)
        line = _line(lines, style, cells)
        line.set("id", f"e{number}")
        if row.count > 1:
            line[1].set("class", "many")
    events, shown = len(table.numbers), len(table.rows)
    return [f"{events:,} events share {shown:,} rows"] * (shown < events)


def _line(lines: Element, style: str, cells: Sequence[str]) -> Element:
    line = add(lines, "tr", style)
    for cell in cells:
        add(line, "td", words=cell)
    return line


def _table(body: Element, heading: str, *columns: str) -> Element:
    add(body, "h2", words=heading)
    table = add(body, "table")
    row = add(add(table, "thead"), "tr")
    for column in columns:
        add(row, "th", words=column)
    return add(table, "tbody")


def _link(track: Element, classes: str, table: rows.Table, event: int, style: str) -> Element:
    row = table.rows[number := table.numbers[event]]
    title = f"{text.clock(row.first['time'])} {row.words}"
    return add(track, "a", classes, href=f"#e{number}", title=title, style=style)


def _extent(axis: Axis, start: float, end: float) -> str:
    left = axis.place(start)
    return f"left:{left:.4%};width:{max(axis.place(end) - left, 0):.4%}"
