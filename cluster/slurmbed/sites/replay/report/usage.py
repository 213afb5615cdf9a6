"""The CPUs in use and the length of the queue, over time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from slurmbed.sites.replay.report.comparison import Comparison, Outcomes, cpus_held
from slurmbed.sites.replay.report.results import Usage
from slurmbed.sites.workload.records import RecordedJob

_STEPS = 240

# From, to, and how much.
Stretch = tuple[int, int, float]


def over_time(comparison: Comparison) -> Usage:
    jobs, sides, start = comparison.jobs, comparison.sides, comparison.window[0]
    ends = (run.end for side in sides.values() for job in side.results for run in job.history)
    end = max(comparison.window[1], max(ends, default=0))
    busy = {name: _means(_busy(side), start, end) for name, side in sides.items()}
    waiting = {name: _means(_waiting(jobs, side, end), start, end) for name, side in sides.items()}
    return Usage(start, end, busy, waiting)


def _busy(side: Outcomes) -> Iterator[Stretch]:
    return ((run.start, run.end, cpus_held(run)) for job in side.results for run in job.history)


def _waiting(jobs: Sequence[RecordedJob], side: Outcomes, end: int) -> Iterator[Stretch]:
    for job, result in zip(jobs, side.results, strict=True):
        since = job.eligible
        for run in result.history:
            yield since, run.start, 1
            since = run.end
        if result.fate == "never started":
            yield since, end, 1


def _means(stretches: Iterable[Stretch], start: int, end: int) -> tuple[float, ...]:
    changes = [0.0] * (_STEPS + 2)
    for first, last, amount in stretches:
        for moment, change in ((first, amount), (last, -amount)) if last > first else ():
            step, part = divmod(max(moment - start, 0) * _STEPS / (end - start), 1)
            changes[int(step)] += change * (1 - part)
            changes[int(step) + 1] += change * part
    return tuple(max(round(mean, 3), 0.0) for mean in accumulate(changes[:_STEPS]))
