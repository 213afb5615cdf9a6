"""Why a job was not eligible at once, as far as its command line and the other rows tell."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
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


class Waiting(NamedTuple):
    """What a job waits for in a replay, and when in the record that was all `met`."""

    after: tuple[Dependency, ...] = ()
    singleton: bool = False
    met: float = 0


class _Term(NamedTuple):
    """One job that is waited for. `singleton` has no dependency."""

    dependency: Dependency | None
    met: float


class Dependencies:
    """Finds the jobs that others name. `rows` has one for each job, in order of id."""

    def __init__(self, rows: Sequence[JobRow]) -> None:
        self._rows = rows
        self._times: dict[tuple[int, str, bool], tuple[str, int, float] | None] = {}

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
        if not (found := self._target(int(number), task, starts=kind == "after")):
            return None
        name, submit, met = found
        if (submit, int(number)) >= (row.job.submit, row.number):
            return None
        if kind == "after":
            seconds = 60 * int(delay or 0)
            return _Term(Dependency("after", name, seconds), met + seconds)
        if kind == "aftercorr" and row.job.task is not None:
            # The task that it waited for may have ended before the file begins.
            own = self._target(int(number), str(row.job.task), starts=False)
            return own and _Term(Dependency("aftercorr", name), own[2])
        return _Term(Dependency("afterany", name), met)

    def _target(self, number: int, task: str, *, starts: bool) -> tuple[str, int, float] | None:
        """Return the id of a job, a task or a whole array, its submission, and its start or end."""
        if (key := (number, task, starts)) not in self._times:
            found = self._numbered(number, int(task) if task else None)
            rows = [row for name, row in found.items() if "@" not in name]
            rows = [row for row in rows if not task or row.job.task is not None]
            self._times[key] = None
            if rows:
                first = rows[0].job
                name = str(number) if first.task is not None and not task else first.id
                submit = max(row.job.submit for row in rows)
                self._times[key] = name, submit, max(map(_start if starts else _end, rows))
        return self._times[key]

    def _numbered(self, number: int, index: int | None) -> dict[str, JobRow]:
        """Return the jobs that have a number, and an index if one is given, by id."""
        lowest: tuple[int, float] = number, index or 0
        first = bisect_left(self._rows, lowest, key=_numbers)
        last = bisect_right(
            self._rows, (number, math.inf if index is None else index), key=_numbers
        )
        return {row.job.id: row for row in self._rows[first:last]}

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


def _numbers(row: JobRow) -> tuple[int, float]:
    return row.number, row.part


def _start(row: JobRow) -> float:
    job = row.job
    return job.earlier[0].start if job.earlier else job.start or _end(row)


def _end(row: JobRow) -> float:
    return math.inf if row.end is None else row.end
