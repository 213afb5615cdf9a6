"""The timeline as one page. It is built as a tree and holds no script, so text stays text."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element

import hostlist

from slurmbed.actions.trace import lanes, text
from slurmbed.actions.trace.axis import Axis
from slurmbed.actions.trace.jobs import JobRow
from slurmbed.actions.trace.timeline import Event
from slurmbed.base.markup import add, new_page, written

_ZOOMS = (1, 4, 16, 64)
_TICKS = 8
_SLIVER = 0.03
_NODE_HOOKS = ("setup", "task_init", "run", "cleanup")
_LEGEND = {
    **{hook: hook for hook in _NODE_HOOKS},
    "other": "other hooks",
    "failed": "failure",
    "fault": "fault",
    "lull": "time skipped",
}
_FATES = {"lost": "lost with its host", "running": "still running"}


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
    _chart(body, events, lanes.arrange(events, hosts, jobs or ()))
    _jobs(body, jobs)
    _events(body, events)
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
            add(header, "span", f"count {style}", f"{count} {noun}{'s' * (count != 1)}")


def _chart(body: Element, events: Sequence[Event], by_host: dict[str, lanes.Lane]) -> None:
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
    for start, end in axis.lulls:
        lull = add(behind, "div", "lull", style=_extent(axis, start, end))
        add(lull, "span", words=text.duration(end - start))
    for host, lane in by_host.items():
        _lane(_track(chart, host, "lane", style=f"--rows:{lane.rows}"), lane, axis)

    caption = add(figure, "figcaption")
    for style, label in _LEGEND.items():
        add(caption, "span", f"key {style}", label)
    zooms = add(caption, "span", "zoom")
    for zoom in _ZOOMS:
        checked = {"checked": ""} if zoom == 1 else {}
        add(zooms, "input", "", None, type="radio", name="zoom", id=f"x{zoom}", **checked)
        add(zooms, "label", words=f"{zoom}\N{MULTIPLICATION SIGN}").set("for", f"x{zoom}")


def _track(chart: Element, name: str, kind: str, **attributes: str) -> Element:
    row = add(chart, "div", kind, None, **attributes)
    add(row, "div", "host", name, title=name)
    return add(row, "div", "track")


def _lane(track: Element, lane: lanes.Lane, axis: Axis) -> None:
    for span in lane.faults:
        extent = _extent(axis, span.event["time"], span.end)
        link = _link(track, "fault", span.number, span.event, extent)
        add(link, "span", words=str(span.event.get("fault", "fault")))
    for bar in lane.bars:
        _bar(track, bar, axis)
    for number, event in lane.points:
        place = f"left:{axis.place(event['time']):.4%}"
        link = _link(track, "point" + " failed" * text.failed(event), number, event, place)
        if event["kind"] in ("publish", "stage", "add-node", "remove-node", "power"):
            add(link, "span", words=event["kind"])


def _bar(track: Element, bar: lanes.Bar, axis: Axis) -> None:
    row = f";--row:{bar.row}"
    failures = [f"{call['hook']} failed" for _, call in bar.calls if text.failed(call)]
    label = ": ".join([bar.label.strip(), *failures[:1]])
    summary = filter(None, [label, text.duration(bar.end - bar.start), _FATES.get(bar.fate)])
    extent = _extent(axis, bar.start, bar.end)
    add(track, "div", f"bar {bar.style} {bar.fate}", style=extent + row, title=", ".join(summary))
    # A label may run on as far as the next bar, and follows a bar that is only a sliver.
    sliver = axis.place(bar.end) - axis.place(bar.start) < _SLIVER
    room = _extent(axis, bar.end if sliver else bar.start, bar.room)
    add(track, "div", f"label {'beside' * sliver}", label, style=room + row)
    for number, call in bar.calls:
        hook = call["hook"] if call["hook"] in _NODE_HOOKS else "other"
        extent = _extent(axis, call["time"], lanes.end_of(call))
        _link(track, f"hook {'failed' if text.failed(call) else hook}", number, call, extent + row)


def _jobs(body: Element, jobs: Sequence[JobRow] | None) -> None:
    if jobs is None:
        add(body, "p", "quiet", "No controller answered, so jobs and their names are missing.")
    elif jobs:
        rows = _table(body, "Jobs", "Id", "Name", "User", "State", "Nodes")
        for job in jobs:
            fine = job.state in ("PENDING", "RUNNING", "SUSPENDED", "COMPLETED")
            row = add(rows, "tr", "" if fine else "failed")
            nodes = hostlist.collect_hostlist(list(job.nodes))
            for cell in (job.id, job.name, job.user, job.state, nodes):
                add(row, "td", words=cell)


def _events(body: Element, events: Sequence[Event]) -> None:
    if not events:
        add(body, "p", "quiet", "The trace has no events.")
        return
    rows = _table(body, "Events", "Time", "Host", "Kind", "Id", "What happened")
    for number, event in enumerate(events):
        style = "failed" if text.failed(event) else "fault" * (event["kind"] == "fault")
        row = add(rows, "tr", style, id=f"e{number}")
        where = (text.clock(event["time"]), event["host"], event["kind"], event.get("id") or "")
        for cell in (*where, text.describe(event)):
            add(row, "td", words=str(cell))


def _table(body: Element, heading: str, *columns: str) -> Element:
    add(body, "h2", words=heading)
    table = add(body, "table")
    row = add(add(table, "thead"), "tr")
    for column in columns:
        add(row, "th", words=column)
    return add(table, "tbody")


def _link(track: Element, classes: str, number: int, event: Event, style: str) -> Element:
    title = f"{text.clock(event['time'])} {text.describe(event)}"
    return add(track, "a", classes, href=f"#e{number}", title=title, style=style)


def _extent(axis: Axis, start: float, end: float) -> str:
    left = axis.place(start)
    return f"left:{left:.4%};width:{max(axis.place(end) - left, 0):.4%}"
