"""The plots on a replay's page."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence

from slurmbed.base.text import cut
from slurmbed.report.model import BarPlot, LinePlot, Styled
from slurmbed.sites.replay.figures import moment, signed
from slurmbed.sites.replay.report.results import MOVED_BY, Result, Results

_WAITS = {"0": 0, "10s": 10, "1m": 60, "10m": 600, "1h": 3600, "6h": 21600, "1d": 86400}
_WAITS |= {"7d": 7 * 86400, "30d": 30 * 86400, "365d": 365 * 86400}
_POINTS = 200
_BARS = 12
# The seconds between the marks on an axis of time.
_MARKS = (1, 10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 2 * 86400, 7 * 86400, 30 * 86400)


def of(replay: Results) -> Iterator[LinePlot | BarPlot]:
    yield _waits(replay)
    if (changes := _changes(replay)).bars:
        yield changes
    usage = replay.timeline
    yield _over_time("CPUs in use", replay, usage.busy_cpus)
    yield _over_time("Jobs waiting", replay, usage.waiting_jobs)


def _waits(replay: Results) -> LinePlot:
    """The line of a side that refused or stranded jobs stays short of the top."""
    sides: dict[str, list[int | None]] = {
        "recorded": [job.recorded_wait for job in replay.jobs if job.recorded_wait is not None],
        "old": _known(job.old for job in replay.jobs if job.old),
        "new": _known(replay.jobs),
    }
    longest = max([60, *(wait for waits in sides.values() for wait in waits if wait)])
    scale = math.log1p(longest * 1.1)
    steps = [math.expm1(scale * at / _POINTS) for at in range(_POINTS + 1)]
    lines = {}
    for side, waits in sides.items():
        if waits:
            ordered = sorted(wait for wait in waits if wait is not None)
            shares = [bisect_right(ordered, step) / len(waits) for step in steps]
            lines[Styled(replay.side_name(side), side)] = shares
    across = {math.log1p(wait) / scale: text for text, wait in _WAITS.items() if wait <= longest}
    up = {at / 4: f"{at / 4:.0%}" for at in range(5)}
    return LinePlot("Share of jobs that waited no longer", lines, across, up)


def _known(results: Iterable[Result]) -> list[int | None]:
    """Return the waits, with None for each job that a side has lost."""
    return [None if job.lost else job.wait for job in results if job.lost or job.queued]


def _over_time(title: str, replay: Results, sides: Mapping[str, Sequence[float]]) -> LinePlot:
    highest = max(1, *(max(values) for values in sides.values()))
    power = 10 ** max(math.floor(math.log10(highest / 5)), 0)
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= highest)
    top = math.ceil(highest / step) * step
    up = {value / top: f"{value:,}" for value in range(0, top + 1, step)}
    lines = {
        Styled(replay.side_name(side), side): [value / top for value in values]
        for side, values in sides.items()
    }
    start, length = replay.timeline.start, replay.timeline.end - replay.timeline.start
    apart = next((seconds for seconds in _MARKS if seconds * 7 >= length), length // 6)
    form = "%Y-%m-%d" if apart >= 86400 else "%H:%M" if apart >= 60 else "%H:%M:%S"
    marks = range(start + -start % apart, start + length + 1, apart)
    across = {(mark - start) / length: moment(mark, form) for mark in marks}
    return LinePlot(title, lines, across, up)


def _changes(replay: Results) -> BarPlot:
    bars = []
    for group in (*replay.movers(1, 2), *replay.movers(-1, 2)):
        change, noise = group.change(MOVED_BY) or 0, (group.noise or {}).get(MOVED_BY) or 0
        bars.append((cut(group.label, 22), change, noise, signed(MOVED_BY, change)))
    longest = sorted(bars, key=lambda bar: -abs(bar[1]))[:_BARS]
    title = "Change in mean wait" + (" (line: noise)" if replay.controls else "")
    return BarPlot(title, sorted(longest, key=lambda bar: -bar[1]))
