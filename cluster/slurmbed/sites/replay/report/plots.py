"""The page's plots, as SVG."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from slurmbed.base.markup import add
from slurmbed.base.text import cut
from slurmbed.sites.replay.figures import signed
from slurmbed.sites.replay.report import tables, words
from slurmbed.sites.replay.report.results import Results

_WIDTH, _HEIGHT = 540, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 504, 26, 226
_WAITS = {"0": 0, "10s": 10, "1m": 60, "10m": 600, "1h": 3600, "6h": 21600, "1d": 86400}
_WAITS |= {"7d": 7 * 86400, "30d": 30 * 86400, "365d": 365 * 86400}
_POINTS = 200
_BARS = 12
# The seconds between the marks on an axis of time.
_MARKS = (1, 10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 2 * 86400, 7 * 86400, 30 * 86400)

# Labels, by their place on an axis from 0 to 1.
Ticks = Mapping[float, str]


def draw(parent: Element, report: Results) -> None:
    _waits(_figure(parent, "Share of all jobs that started within a wait"), report)
    if report.against:
        _changes(parent, report)
    busy = _figure(parent, "CPUs in use (shaded: the time of the utilisation)")
    _over_time(busy, report, report.timeline.busy_cpus, report.window[1])
    _over_time(_figure(parent, "Jobs waiting"), report, report.timeline.waiting_jobs, None)


def _figure(parent: Element, title: str) -> Element:
    box = add(parent, "div")
    add(box, "h2", words=title)
    svg = add(box, "svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img")
    add(svg, "title", words=title)
    return svg


def _waits(svg: Element, report: Results) -> None:
    """The line of a side that did not start every job stays short of the top."""
    jobs = report.jobs
    sides: dict[str, list[int | None]] = {
        "recorded": [job.recorded_wait for job in jobs if job.recorded_wait is not None],
        "old": [job.old.wait for job in jobs if job.old],
        "new": [job.wait for job in jobs],
    }
    ordered = {name: sorted(e for e in of if e is not None) for name, of in sides.items() if of}
    longest = max([60, *(waits[-1] for waits in ordered.values() if waits)])
    scale = math.log1p(longest * 1.1)
    steps = [math.expm1(scale * at / _POINTS) for at in range(_POINTS + 1)]
    lines = {
        name: [bisect_right(waits, step) / len(sides[name]) for step in steps]
        for name, waits in ordered.items()
    }
    across = {math.log1p(wait) / scale: text for text, wait in _WAITS.items() if wait <= longest}
    _lines(svg, report, lines, across, {at / 4: f"{at / 4:.0%}" for at in range(5)})


def _over_time(
    svg: Element, report: Results, sides: Mapping[str, Sequence[float]], shade_to: int | None
) -> None:
    start, length = report.timeline.start, report.timeline.end - report.timeline.start
    if shade_to:
        width = (_RIGHT - _LEFT) * (shade_to - start) / length
        _shape(svg, "rect", "shade", x=_LEFT, y=_TOP, width=width, height=_BOTTOM - _TOP)
    highest = max(1, *(max(values) for values in sides.values()))
    power = 10 ** max(math.floor(math.log10(highest / 5)), 0)
    step = next(power * each for each in (1, 2, 5, 10) if power * each * 5 >= highest)
    count = math.ceil(highest / step)
    up = {at / count: f"{at * step:,}" for at in range(count + 1)}

    apart = next((each for each in _MARKS if each * 7 >= length), length // 6)
    form = "%Y-%m-%d" if apart >= 86400 else "%H:%M" if apart >= 60 else "%H:%M:%S"
    marks = range(start + -start % apart, start + length + 1, apart)
    across = {(mark - start) / length: words.moment(mark, form) for mark in marks}
    lines = {name: [each / (count * step) for each in values] for name, values in sides.items()}
    _lines(svg, report, lines, across, up)


def _lines(
    svg: Element, report: Results, lines: Mapping[str, Sequence[float]], across: Ticks, up: Ticks
) -> None:
    def x(share: float) -> float:
        return _LEFT + share * (_RIGHT - _LEFT)

    def y(share: float) -> float:
        return _BOTTOM - share * (_BOTTOM - _TOP)

    for share, text in across.items():
        _shape(svg, "line", "grid", x1=x(share), x2=x(share), y1=_TOP, y2=_BOTTOM)
        _shape(svg, "text", "middle", text, x=x(share), y=_BOTTOM + 15)
    for share, text in up.items():
        _shape(svg, "line", "grid", x1=_LEFT, x2=_RIGHT, y1=y(share), y2=y(share))
        _shape(svg, "text", "end", text, x=_LEFT - 6, y=y(share) + 4)
    for place, (name, values) in enumerate(lines.items()):
        last = len(values) - 1
        points = (f"{x(at / last):.1f},{y(value):.1f}" for at, value in enumerate(values))
        add(svg, "polyline", name, points=" ".join(points))
        key = _LEFT + 96 * place
        add(svg, "polyline", name, points=f"{key},10 {key + 20},10")
        _shape(svg, "text", "", tables.side_name(report, name), x=key + 25, y=14)


def _changes(parent: Element, report: Results) -> None:
    figure = tables.MOVED_BY
    longer, less = (tables.some_of_each_kind(tables.movers(report, sign), 2) for sign in (1, -1))
    groups = sorted([*longer, *less], key=lambda each: -abs(each.change(figure) or 0))[:_BARS]
    if not groups:
        return
    svg = _figure(parent, "Change in mean wait" + " (line: noise)" * bool(report.controls))
    left, right = 150, _WIDTH - 64
    changes = [each.change(figure) or 0 for each in groups]
    noises = [(each.noise or {}).get(figure) or 0 for each in groups]
    lowest, highest = min(*changes, -max(noises)), max(*changes, *noises)

    def x(seconds: float) -> float:
        return left + (seconds - lowest) / (highest - lowest) * (right - left)

    _shape(svg, "line", "grid", x1=x(0), x2=x(0), y1=0, y2=20 * len(groups) + 4)
    bars = sorted(zip(changes, noises, groups, strict=True), key=lambda bar: -bar[0])
    for place, (change, noise, group) in enumerate(bars):
        y = 12 + 20 * place
        _shape(svg, "text", "end", cut(tables.label(group), 22), x=left - 8, y=y + 4)
        kind, width = "longer" if change > 0 else "less", abs(x(change) - x(0))
        _shape(svg, "rect", kind, x=x(min(change, 0)), y=y - 7, width=width, height=14)
        _shape(svg, "line", "noise", x1=x(-noise), x2=x(noise), y1=y, y2=y)
        _shape(svg, "text", "end", signed(figure, change), x=_WIDTH, y=y + 4)


def _shape(svg: Element, tag: str, classes: str, text: str | None = None, **places: float) -> None:
    add(svg, tag, classes, text, **{name: f"{value:.1f}" for name, value in places.items()})
