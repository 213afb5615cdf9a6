"""Why a job was not eligible at once, as far as its command line and the other rows tell."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from slurmbed.sites.workload.arrays import NOTICED_WITHIN
from slurmbed.sites.workload.records import Dependency
from slurmbed.sites.workload.rows import JobRow

_KINDS = ("after", "afterany", "afterok", "afternotok", "aftercorr", "afterburstbuffer")
_TARGET = re.compile(r"(\d{1,10})(?:_(\d{1,10}|\*))?(?:\+(\d{1,7}))?")
_FROM_NOW = re.compile(r"now(?:\+(\d{1,9})(second|minute|hour|day|week|)s?)?", re.IGNORECASE)
_UNITS = {"": 1, "second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
# The rows of one second can be a moment apart.
_SKEW = 2
_NUMBERS = attrgetter("number", "part")


class Waiting(NamedTuple):
    """What a job waits for in a replay, and when in the record that was all `met`."""

    after: tuple[Dependency, ...] = ()
    singleton: bool = False
    met: float = 0


class _Term(NamedTuple):
    """One job that is waited for. `singleton` has no dependency."""

    dependency: Dependency | None
    met: float


class _Target(NamedTuple):
    """A job or a whole array. `start` and `end` are infinite if they were still to come."""

    id: str
    submit: int
    start: float
    end: float
    is_array: bool = False


class Dependencies:
    """Finds the jobs that others name. `rows` has one for each job, in order of id."""

    def __init__(self, rows: Sequence[JobRow]) -> None:
        self._rows = rows
        self._targets: dict[tuple[int, int | None], list[_Target]] = {}

    def of(self, row: JobRow) -> Waiting:
        """Return those of a job's dependencies that its record bears out.

        A job that became eligible had its afterok or afternotok met, so either is afterany. Of
        alternatives, only the one that let it go is kept.
        """
        if row.follows:
            return Waiting((Dependency("afterany", row.follows),))
        text = row.timing.dependency.lower()
        terms = [term for item in re.split("[,?]", text) for term in self._terms(row, item)]
        job = row.job
        # A file without Eligible has the time of submission there.
        latest: float = job.first_eligible
        if latest == job.submit:
            latest = job.earlier[0].start if job.earlier else job.start or math.inf
        # A user can take a dependency away.
        terms = [term for term in terms if term.met <= latest + _SKEW]
        if "?" in text and terms:
            choose = min if job.first_eligible == job.submit else max
            terms = [choose(terms, key=lambda term: term.met)]
        after = tuple(dict.fromkeys(term.dependency for term in terms if term.dependency))
        singleton = any(term.dependency is None for term in terms)
        return Waiting(after, singleton, max((term.met for term in terms), default=0))

    def _terms(self, row: JobRow, item: str) -> list[_Term]:
        if item == "singleton":
            return [_Term(None, self._namesake_ended(row))]
        # A bare id stands for afterany.
        kind, *names = (f"afterany:{item}" if item[:1].isdecimal() else item).split(":")
        matches = filter(None, map(_TARGET.fullmatch, names)) if kind in _KINDS else ()
        return [term for match in matches if (term := self._term(row, kind, *match.groups("")))]

    def _term(self, row: JobRow, kind: str, number: str, task: str, delay: str) -> _Term | None:
        task = task.strip("*")
        if not (target := self._target(row, int(number), int(task) if task else None)):
            return None
        if kind == "after":
            seconds = 60 * int(delay or 0)
            return _Term(Dependency("after", target.id, seconds), target.start + seconds)
        if kind == "aftercorr" and row.job.task is not None and target.is_array:
            # The task that it waited for may have ended before the file begins.
            own = self._target(row, int(number), row.job.task)
            return own and _Term(Dependency("aftercorr", target.id), own.end)
        return _Term(Dependency("afterany", target.id), target.end)

    def _target(self, row: JobRow, number: int, task: int | None) -> _Target | None:
        """Return what an id meant when a job was submitted: a requeue or a wrap changes that."""
        if (number, task) not in self._targets:
            self._targets[number, task] = self._uses(number, task)
        uses, submit = self._targets[number, task], row.job.submit
        # Those of the same second reach the replay's Slurm in the order of their ids.
        latest = submit if number < row.number else submit - 1
        count = bisect_right(uses, latest, key=attrgetter("submit"))
        return uses[count - 1] if count else None

    def _uses(self, number: int, task: int | None) -> list[_Target]:
        """Return the jobs that have had an id, in order of time. A whole array is one."""
        lowest = number, task or 0
        highest = number, math.inf if task is None else task
        first = bisect_left(self._rows, lowest, key=_NUMBERS)
        rows = self._rows[first : bisect_right(self._rows, highest, key=_NUMBERS)]
        tasks = [row for row in rows if row.job.task is not None]
        own = tasks if task is not None else [r for r in rows if r.job.task is None and not r.part]
        uses = [_Target(row.job.id, row.job.submit, _start(row), _end(row)) for row in own]
        if task is None and (whole := [row for row in tasks if "@" not in row.job.id]):
            times = max(map(_start, whole)), max(map(_end, whole))
            uses.append(_Target(str(number), max(row.job.submit for row in whole), *times, True))
        return sorted(uses, key=attrgetter("submit"))

    def _namesake_ended(self, row: JobRow) -> float:
        """Return the last end of a job of the same user and name before this one was eligible."""
        ends = self._ends_by_name[row.job.user, row.job.name]
        before = bisect_right(ends, (row.job.first_eligible, math.inf))
        others = (end for end, number in ends[max(before - 2, 0) : before] if number < row.number)
        return max(others, default=0)

    @cached_property
    def _ends_by_name(self) -> dict[tuple[str, str], list[tuple[float, int]]]:
        found = defaultdict(list)
        for row in self._rows:
            found[row.job.user, row.job.name].append((_end(row), row.number))
        return {key: sorted(ends) for key, ends in found.items()}


def begin(row: JobRow, waiting: Waiting) -> int | None:
    """Return the time before which a job is not to be eligible, whatever else it waits for."""
    job, typed = row.job, row.timing.begin
    eligible = job.first_eligible
    if eligible == job.submit:
        return None
    if waiting.met < job.submit or eligible > waiting.met + NOTICED_WITHIN:
        return eligible
    if not typed:
        return None
    # Any other --begin is in a zone that the file does not tell.
    if not (parts := _FROM_NOW.fullmatch(typed)):
        return eligible
    return min(eligible, job.submit + int(parts[1] or 0) * _UNITS[(parts[2] or "").lower()])


def _start(row: JobRow) -> float:
    job = row.job
    return job.earlier[0].start if job.earlier else job.start or _end(row)


def _end(row: JobRow) -> float:
    return math.inf if row.end is None else row.end
