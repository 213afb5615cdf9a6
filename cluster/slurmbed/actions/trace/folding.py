"""Fit many hosts into few lanes, and many steps into few bars.

What went wrong is never merged with what went well, so it keeps its colour and its place in time.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from slurmbed.actions.trace import lanes, rows
from slurmbed.actions.trace.axis import Axis
from slurmbed.actions.trace.lanes import Bar, Lane
from slurmbed.report.units import counted

MOST_HOSTS = 40
# For the hosts with a fault, for those with other trouble, and for the rest.
_LANES = (12, 12, 8)
_MOST_BARS, _MOST_ROWS = 1000, 12
# How many bars a crowded lane has side by side.
STRETCHES = 16


def fold_hosts(by_host: Mapping[str, Lane]) -> dict[str, Lane]:
    """Return lanes by name. Hosts with trouble come apart from the others, and alone if few."""
    if len(by_host) <= MOST_HOSTS:
        return dict(by_host)
    sorts: list[list[str]] = [[], [], []]
    for host, lane in by_host.items():
        sorts[0 if lane.faults else 1 if _has_trouble(lane) else 2].append(host)
    groups = [run for hosts, most in zip(sorts, _LANES, strict=True) for run in _split(hosts, most)]
    # A controller or a submit host stays at the top, and trouble follows.
    groups.sort(key=lambda group: _family(group[0]) != group[0])
    return {rows.name_hosts(group): _join([by_host[host] for host in group]) for group in groups}


def fold_bars(by_name: Mapping[str, Lane], axis: Axis) -> dict[str, Lane]:
    """Return the crowded lanes alone, each with a bar for all that began in one stretch of time."""
    shapes = sum(len(bar.calls) + 1 for lane in by_name.values() for bar in lane.bars)
    if shapes <= rows.MOST_EVENTS:
        return {}
    most = max(_MOST_BARS // len(by_name), STRETCHES)
    return {
        name: replace(lane, bars=[*_by_stretch(lane.bars, axis)])
        for name, lane in by_name.items()
        if len(lane.bars) > most or lane.rows > _MOST_ROWS
    }


def _has_trouble(lane: Lane) -> bool:
    calls = (call for bar in lane.bars for call in bar.calls)
    return any(bar.fate in ("failed", "lost") for bar in lane.bars) or any(
        rows.is_trouble(event) for event in (*lane.points, *calls)
    )


def _family(host: str) -> str:
    return host.rstrip("0123456789")


def _split(hosts: Sequence[str], most: int) -> Iterator[Sequence[str]]:
    """Yield up to twice `most` runs of hosts. Those named alike but for a number go together."""
    families: dict[str, list[str]] = defaultdict(list)
    for host in hosts:
        families[_family(host)].append(host)
    size = math.ceil(len(hosts) / most)
    for family in families.values() if len(families) <= most else [hosts]:
        yield from (family[start : start + size] for start in range(0, len(family), size))


def _join(parts: Sequence[Lane]) -> Lane:
    """Make one lane of several, in which a step has one bar for each way that it ended."""
    if len(parts) == 1:
        return parts[0]
    alike: dict[object, list[Bar]] = defaultdict(list)
    for part in parts:
        # A job that is requeued runs again under the same label.
        runs: Counter[str] = Counter()
        for bar in part.bars:
            runs[bar.label] += 1
            alike[bar.style, bar.label, bar.fate, runs[bar.label]].append(bar)
    joined = Lane(
        bars=[_merge(bars) for bars in alike.values()],
        faults=[span for part in parts for span in part.faults],
        points=[point for part in parts for point in part.points],
        hosts=len(parts),
    )
    lanes.stack(joined.bars)
    return joined


def _merge(bars: Sequence[Bar]) -> Bar:
    return replace(
        bars[0],
        start=min(bar.start for bar in bars),
        end=max(bar.end for bar in bars),
        calls=[call for bar in bars for call in bar.calls],
        room=math.inf,
        hosts=len(bars),
    )


def _by_stretch(bars: Sequence[Bar], axis: Axis) -> Iterator[Bar]:
    """Yield a row for each style and fate. A bar lasts as long as any such runs, or to the next."""
    alike: dict[tuple[str, str], dict[int, list[Bar]]] = defaultdict(lambda: defaultdict(list))
    for bar in sorted(bars, key=lambda bar: bar.start):
        alike[bar.style, bar.fate][int(axis.place(bar.start) * STRETCHES)].append(bar)
    for row, stretches in enumerate(alike.values()):
        groups, end = [*stretches.values()], 0.0
        rooms = [*(group[0].start for group in groups[1:]), math.inf]
        for group, room in zip(groups, rooms, strict=True):
            bar = _merge(group)
            end = max(end, bar.end)
            bar.row, bar.room, bar.end, bar.hosts = row, room, min(end, room), group[0].hosts
            if len(group) > 1:
                bar.label, bar.hosts = counted(len(group), bar.style), 1
                bar.calls = [call for call in bar.calls if rows.is_trouble(call)]
            yield bar
