"""An array's unstarted tasks, which share a row, and its throttle, which no column has."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

from slurmbed.sites.workload.reading import Tally
from slurmbed.sites.workload.records import RecordedJob
from slurmbed.sites.workload.rows import JobRow

MOST_TASKS = 1_000_000
# Slurm finds a job eligible in its next pass, which is within a minute unless it is busy.
NOTICED_WITHIN = 180

_RANGE = re.compile(r"(\d{1,10})(?:-(\d{1,10})(?::([1-9]\d{0,9}))?)?")
_THROTTLE = re.compile(r"%(\d{1,10})\]?$")
_CUT = "a range of unstarted tasks that sacct cut short. SLURM_BITSTR_LEN=0 gives the rest"
_TOO_MANY = f"an unstarted task beyond the first {MOST_TASKS:,} that are in ranges"


def expanded(rows: Iterable[JobRow], tally: Tally) -> Iterator[JobRow]:
    """Yield the rows, with one for each task of a range such as 12_[4-900%2]."""
    room = MOST_TASKS
    for row in rows:
        if row.tasks is None:
            yield row
            continue
        items = re.split(r"[%\]]", row.tasks)[0].split(",")
        if items[-1].endswith("..."):
            # The last number may have lost digits.
            items.pop()
            tally.left_out[_CUT] += 1
        timing = row.timing._replace(array=row.tasks) if "%" in row.tasks else row.timing
        for parts in map(_RANGE.fullmatch, items):
            if not parts:
                tally.left_out["a range of unstarted tasks that is not like 4-9"] += 1
                continue
            tasks = range(int(parts[1]), int(parts[2] or parts[1]) + 1, int(parts[3] or 1))
            for task in tasks[:room]:
                job = row.job._replace(id=f"{row.number}_{task}", task=task)
                yield row._replace(job=job, part=task, timing=timing, tasks=None)
            if len(tasks) > room:
                tally.left_out[_TOO_MANY] += len(tasks) - room
            room = max(room - len(tasks), 0)


def stated_throttle(rows: Iterable[JobRow]) -> int | None:
    """Return the N of a %N in a range or a command line. A range has the one that held last."""
    texts = {row.timing.array: row.job.withdrawn is not None for row in rows}
    matches = map(_THROTTLE.search, sorted(texts, key=texts.__getitem__, reverse=True))
    return next((int(match[1]) or None for match in matches if match), None)


class Runs:
    """When an array's tasks ran."""

    def __init__(self, tasks: Sequence[RecordedJob]) -> None:
        runs = [(run.start, run.end) for task in tasks for run in task.earlier]
        runs += [(task.start, task.end) for task in tasks if task.start]
        self._starts = sorted(start for start, _ in runs)
        self._ends = sorted(end for _, end in runs)
        self._moments_of_ends = [*dict.fromkeys(self._ends)]

    def most_at_once(self) -> int:
        starts, ends = self._starts, self._ends
        counts = (begun - bisect_right(ends, start) for begun, start in enumerate(starts, 1))
        return max(max(counts, default=0), bool(starts))

    def during(self, start: int, end: int) -> int:
        return bisect_right(self._starts, end) - bisect_left(self._ends, start)

    def made_room(self, throttle: int, moment: int) -> bool:
        """Whether, just before a moment, one of as many tasks as a throttle allows had ended."""
        ends = self._moments_of_ends
        recent = ends[bisect_left(ends, moment - NOTICED_WITHIN) : bisect_right(ends, moment)]
        return any(self.during(end, end) >= throttle for end in reversed(recent))


def throttle(runs: Runs, stated: int | None, late: set[int]) -> int | None:
    """Return the throttle that explains why tasks became eligible at the `late` times, if any.

    While a throttle is reached, Slurm takes their Eligible from the tasks that wait, and gives
    them a new one when a task ends.
    """
    most = runs.most_at_once()
    # A user can change a throttle, so the stated one may not be the one that held.
    candidates = [stated] if stated and stated >= most else []
    if most and (late or (stated and stated < most)):
        candidates.append(most)
    for candidate in candidates:
        unexplained = sum(not runs.made_room(candidate, moment) for moment in late)
        # A controller that was down or busy notices late.
        if unexplained <= len(late) // 10:
            return candidate
    return None
