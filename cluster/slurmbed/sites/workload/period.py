"""The time of which a file has every job.

`sacct -S` prints each job that had not ended by then, however old it is. So an export begins with
stragglers, among which all that ended sooner is missing. A file may also be complete from an empty
cluster. Either way nothing is missing from the first End on.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from slurmbed.base.errors import SpecError
from slurmbed.sites.workload.reading import Tally

_HOUR, _DAY = 3600, 86400
# How likely it is that none of some arrivals has ended: too little to believe, and enough.
_IMPLAUSIBLE, _PLAUSIBLE = 0.001, 0.1
# A time without arrivals is a silence if it is this long, and so many times any other such time.
_SILENCE, _TIMES = 6 * _HOUR, 3
_FEWEST_ARRIVALS = 5


class Given(NamedTuple):
    """The time that was exported, and the start that the user chose."""

    period: tuple[int, int] | None = None
    start: int | None = None


class Life(NamedTuple):
    """`end` is None for a job that still ran or waited."""

    submit: int
    user: str
    end: int | None


def find(lives: list[Life], now: int, given: Given, tally: Tally) -> tuple[int, int]:
    """Return the period of an export that was made at `now` or later, and note what is assumed."""
    first = min(life.submit for life in lives)
    first_end = min((life.end for life in lives if life.end is not None), default=now)
    if given.period:
        start, end = max(first, min(given.period[0], first_end)), max(given.period[1], now)
    else:
        start = _start(lives, first_end, now)
        end = _end(sorted({life.submit for life in lives if life.submit >= start}), now)
    if end < now:
        tally.notes.append(
            f"The period ends at {_shown(end)}, with the last arrival. Jobs went on for long "
            "after that, as they do after the -E of an export"
        )
    if given.start is not None:
        return chosen((first, end), given.start)
    if start > first and not given.period:
        earlier = sum(life.submit < start for life in lives)
        tally.notes.append(
            f"The period starts at {_shown(start)}. Of the time before, the file seems to have "
            f"only the jobs that had not ended ({earlier:,}), as sacct -S gives them. "
            "--start chooses another time"
        )
    return start, end


def chosen(whole: tuple[int, int], start: int | None) -> tuple[int, int]:
    """Return the part of a period from the user's `start` on."""
    first, end = whole
    if start is not None and start >= end:
        raise SpecError(f"the start is too late: the workload's period ends at {_shown(end)}")
    return max(first, start or first), end


def _start(lives: list[Life], first_end: int, now: int) -> int:
    """Return the first arrival, unless it is hard to believe that nothing ended for so long."""
    bursts = _bursts(lives)
    ended = sorted(life.end - life.submit for life in bursts if life.end is not None)
    unended = sorted(now - life.submit for life in bursts if life.end is None)

    def survival(age: int) -> float:
        older = len(unended) - bisect_left(unended, age)
        return max(len(ended) - bisect_left(ended, age) + older, 1) / max(len(ended) + older, 1)

    arrivals = sorted(life.submit for life in bursts)
    early = [arrival for arrival in arrivals if arrival <= first_end]
    if not early:
        return arrivals[0]
    later = arrivals[len(early) - 1 :]
    silence = _silence(sorted(set(later)))
    # Back from the first End, for as long as the file may well be complete.
    start, surprise, silent = first_end, 0.0, False
    for following, arrival in pairwise([first_end, *reversed(early)]):
        surprise -= math.log(survival(first_end - arrival))
        silent = silent or following - arrival > silence
        if surprise < -math.log(_PLAUSIBLE) and not silent:
            start = arrival
    is_cut = silent or surprise > -math.log(_IMPLAUSIBLE)
    return start if is_cut and start - early[0] > _HOUR else early[0]


def _bursts(lives: Iterable[Life]) -> list[Life]:
    """Return one life for all that a user submitted in a minute, since such jobs end together.

    It ends with the first of them.
    """
    found: dict[tuple[int, str], Life] = {}
    for life in lives:
        key = life.submit // 60, life.user
        other = found.setdefault(key, life)
        if life.submit < other.submit or (life.end or math.inf) < (other.end or math.inf):
            ends = filter(None, (life.end, other.end))
            found[key] = Life(min(life.submit, other.submit), life.user, min(ends, default=None))
    return [*found.values()]


def _end(arrivals: list[int], now: int) -> int:
    """Return `now`, unless days of arrivals had stopped long before."""
    has_days = bool(arrivals) and arrivals[-1] - arrivals[0] >= _DAY
    return arrivals[-1] if has_days and now - arrivals[-1] > _silence(arrivals) else now


def _silence(arrivals: list[int]) -> float:
    """Return for how long nothing must arrive for that to be unlike these arrivals."""
    if len(arrivals) < _FEWEST_ARRIVALS:
        return math.inf
    return max(_SILENCE, _TIMES * max(after - before for before, after in pairwise(arrivals)))


def _shown(moment: int) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S} UTC"
