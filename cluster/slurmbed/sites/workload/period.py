"""The time of which a file has every job.

`sacct -S` prints each job that had not ended by then, however old it is. So an export begins with
stragglers, among which all that ended sooner is missing. A file may also be complete from an empty
cluster. Either way nothing is missing from the first End on.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from operator import attrgetter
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
    """`number` is that of the job's id. `start` is infinite if it never started, and `end` is None
    if it still ran or waited."""

    number: int
    submit: int
    user: str
    start: float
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
    bursts = sorted(_bursts(lives), key=attrgetter("submit"))
    count = bisect_right(bursts, first_end, key=attrgetter("submit"))
    early, later = bursts[:count], bursts[count:]
    survival = _survival(bursts, now)
    silence = _silence(sorted({life.submit for life in bursts[count - 1 :]}))
    # An id can be missing for other reasons: an array's task had it, or sacct was given a filter.
    numbers = {life.number for life in lives}
    skips = (sum(life.number + 1 not in numbers for life in later) + 1) / (len(later) + 2)

    # Back from the first End, for as long as the file may well be complete. The evidence against
    # that is in logarithms: of the chance that none ended, and of the odds of the missing ids.
    start = following = first_end
    first_start = min(life.start for life in early)
    by_ends = by_ids = excused = doubt = proof = 0.0
    for life in reversed(early):
        surprise, is_followed = (
            -math.log(survival(first_end - life.submit)),
            life.number + 1 in numbers,
        )
        by_ends += surprise
        # One large job can keep all others waiting, and then it is no surprise that none ends.
        if is_followed and first_start <= life.submit and life.start >= first_end:
            excused += surprise
        if skips < 1 / 2:
            by_ids = max(by_ids - math.log(2 * (1 - skips if is_followed else skips)), 0)
        if following - life.submit > silence:
            doubt = proof = math.inf
        doubt, proof = max(doubt, by_ends + by_ids), max(proof, by_ends - excused + by_ids)
        if doubt < -math.log(_PLAUSIBLE):
            start = life.submit
        following = life.submit
    is_cut = proof > -math.log(_IMPLAUSIBLE) and start - early[0].submit > _HOUR
    return start if is_cut else early[0].submit


def _survival(lives: list[Life], now: int) -> Callable[[int], float]:
    """Return a function that gives the share of jobs which reach an age, and never 0."""
    ended = sorted(life.end - life.submit for life in lives if life.end is not None)
    unended = sorted(now - life.submit for life in lives if life.end is None)

    def share(age: int) -> float:
        older = len(unended) - bisect_left(unended, age)
        return max(len(ended) - bisect_left(ended, age) + older, 1) / max(len(ended) + older, 1)

    return share


def _bursts(lives: Iterable[Life]) -> Iterator[Life]:
    """Yield one life for all that a user submitted in a minute, since such jobs end together.

    It has the last of their numbers, and the first of each of their times.
    """
    found: dict[tuple[int, str], list[Life]] = defaultdict(list)
    for life in lives:
        found[life.submit // 60, life.user].append(life)
    for burst in found.values():
        if len(burst) == 1:
            yield burst[0]
        else:
            numbers, submits, users, starts, ends = zip(*burst, strict=True)
            end = min(filter(None, ends), default=None)
            yield Life(max(numbers), min(submits), users[0], min(starts), end)


def _end(arrivals: list[int], now: int) -> int:
    """Return `now`, unless days of arrivals had stopped long before."""
    has_days = bool(arrivals) and arrivals[-1] - arrivals[0] >= _DAY
    return arrivals[-1] if has_days and now - arrivals[-1] > _silence(arrivals) else now


def _silence(arrivals: list[int]) -> float:
    """Return for how long nothing must arrive for that to be unlike these arrivals."""
    if len(arrivals) < _FEWEST_ARRIVALS:
        return math.inf
    longest = max(after - before for before, after in pairwise(arrivals))
    # A few arrivals say little of how long a pause can be.
    return max(_SILENCE, longest * max(_TIMES, 50 / len(arrivals)))


def _shown(moment: int) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S} UTC"
