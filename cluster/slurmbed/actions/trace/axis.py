"""The timeline's time axis. Hooks take milliseconds and jobs minutes, so it shortens each lull."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise

# A stretch without an event that is longer than this is drawn at half this length.
_LULL = 0.4
_MARGIN = 0.01


class Axis:
    """Places run from 0 to 1. `lulls` are the starts and ends of the shortened stretches."""

    def __init__(self, instants: Iterable[float]) -> None:
        times = sorted(set(instants)) or [0.0]
        self.start, self.end = times[0], times[-1]
        margin = min(max((self.end - self.start) * _MARGIN, 0.001), _LULL / 10)
        self._times = [self.start - margin, *times, self.end + margin]
        spans = list(pairwise(self._times))
        self.lulls = [(start, end) for start, end in spans if end - start > _LULL]
        widths = [end - start if end - start <= _LULL else _LULL / 2 for start, end in spans]
        total = sum(widths)
        self._places = [width / total for width in accumulate(widths, initial=0.0)]

    def place(self, time: float) -> float:
        return _interpolate(time, self._times, self._places)

    def time(self, place: float) -> float:
        return _interpolate(place, self._places, self._times)


def _interpolate(value: float, keys: list[float], values: list[float]) -> float:
    at = min(max(bisect_right(keys, value), 1), len(keys) - 1)
    share = (value - keys[at - 1]) / ((keys[at] - keys[at - 1]) or 1)
    return values[at - 1] + min(max(share, 0), 1) * (values[at] - values[at - 1])
