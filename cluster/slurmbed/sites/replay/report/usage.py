"""The CPUs in use and the length of the queue, over time."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from slurmbed.sites.replay.report.comparison import Comparison
from slurmbed.sites.replay.report.outcomes import Outcomes, cpus_held
from slurmbed.sites.replay.report.results import Usage

_STEPS = 240

# From, to, and how much.
Stretch = tuple[int, int, float]


def over_time(comparison: Comparison) -> Usage:
    sides, (start, end) = comparison.sides, comparison.window
    busy = {name: _means(_busy(side), start, end) for name, side in sides.items()}
    waiting = {name: _means(_waiting(side), start, end) for name, side in sides.items()}
    return Usage(start, end, busy, waiting)


def _busy(side: Outcomes) -> Iterator[Stretch]:
    return ((run.start, run.end, cpus_held(run)) for job in side.results for run in job.history)


def _waiting(side: Outcomes) -> Iterator[Stretch]:
    return ((first, last, 1) for job in side.results for first, last in job.queued)


def _means(stretches: Iterable[Stretch], start: int, end: int) -> tuple[float, ...]:
    changes = [0.0] * (_STEPS + 2)
    for first, last, amount in stretches:
        for moment, change in ((first, amount), (last, -amount)) if last > first else ():
            step, part = divmod((min(max(moment, start), end) - start) * _STEPS / (end - start), 1)
            changes[int(step)] += change * (1 - part)
            changes[int(step) + 1] += change * part
    return tuple(max(round(mean, 3), 0.0) for mean in accumulate(changes[:_STEPS]))
