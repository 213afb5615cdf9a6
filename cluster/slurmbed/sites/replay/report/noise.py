"""The largest change of a figure that chance alone makes, going by the controls."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from slurmbed.sites.replay.figures import NAMES, Figures, summary

# Two-sided, at 95%, for one to five controls. More get the last, which errs towards noise.
_STUDENT = (12.71, 4.30, 3.18, 2.78, 2.57)
# The same for a deviation that is well known.
_NORMAL = 1.96


class Noise:
    """Each list is by job. `waits` has the old side's and then each control's."""

    def __init__(
        self,
        waits: Sequence[Sequence[int | None]],
        slowdowns: Sequence[float | None],
        lengths: Sequence[int],
        partitions: Sequence[Hashable],
        interval: int,
        period: int,
    ) -> None:
        self._slowdowns, self._lengths = slowdowns, lengths
        self._interval, self._period = interval, period
        own = defaultdict(list)
        for partition, draws in zip(partitions, zip(*waits, strict=True), strict=True):
            own[partition].append(_deviation(draws) or 0)
        pooled = {key: math.hypot(*some) ** 2 / len(some) for key, some in own.items()}
        # Chance moves other jobs in each replay, so a job may move as its partition's do.
        self._variances = [pooled[partition] for partition in partitions]

    def bounds(self, draws: Sequence[Figures], jobs: Sequence[int]) -> Figures:
        """`draws` are a group's figures on the old side, and then in each control."""
        floors = dict(self._floors(draws[0], jobs))
        return {
            name: noise_bound([draw[name] for draw in draws], floors.get(name, 0)) for name in NAMES
        }

    def _floors(self, before: Figures, jobs: Sequence[int]) -> Iterator[tuple[str, float]]:
        """Yield how far each figure moves if all jobs start later by what chance does to their
        mean, or else by one interval. A few controls may well leave a small group untouched."""
        deviation = math.sqrt(sum(map(self._variances.__getitem__, jobs))) / (len(jobs) or 1)
        delay = max(_NORMAL * math.sqrt(2) * deviation, self._interval)
        yield from ((name, delay) for name in NAMES if name.startswith("wait"))
        later = [own + delay / self._lengths[at] for at in jobs if (own := self._slowdowns[at])]
        for name, value in summary("slowdown", later).items():
            yield name, (value or 0) - (before[name] or 0)
        yield "utilisation", self._interval / self._period


def noise_bound(draws: Sequence[float | None], floor: float) -> float | None:
    """Return the largest change that is noise, from the old side's figure and its controls'.

    Those differ only in timing. If a change does nothing, the new side is one more draw from the
    same lot, and its difference from the old side has the square root of two times their
    deviation. Student's t makes up for how poorly so few draws tell that.
    """
    if (deviation := _deviation(draws)) is None:
        return None
    student = _STUDENT[min(len(draws) - draws.count(None) - 1, len(_STUDENT)) - 1]
    return max(student * math.sqrt(2) * deviation, floor)


def _deviation(draws: Sequence[float | None]) -> float | None:
    """statistics.stdev works in fractions, which is too slow for a million jobs."""
    known = [draw for draw in draws if draw is not None]
    if len(known) < 2:
        return None
    return math.dist(known, [statistics.fmean(known)] * len(known)) / math.sqrt(len(known) - 1)
