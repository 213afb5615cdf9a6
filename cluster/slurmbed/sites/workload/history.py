"""Make one job of the rows that share an id."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from slurmbed.sites.workload.reading import REPEATED, Tally
from slurmbed.sites.workload.rows import JobRow

_GOES_ON = ("REQUEUED", "PREEMPTED", "NODE_FAIL", "RESIZING")
_REUSED = "had the id of an earlier job. The report tells them apart as 12 and 12@2"
# Slurm gives a requeued job a new Submit time: that at which its run ended.
_SLACK = 2


def jobs(rows: list[JobRow], tally: Tally) -> Iterator[JobRow]:
    """Exports overlap, `sacct -D` has a row for each run of a job, and ids wrap around."""
    latest: dict[tuple[int, str], JobRow] = {}
    for row in sorted(rows, key=lambda row: (not row.running, row.job.duration)):
        key = (row.job.submit, row.job.user)
        if key in latest:
            tally.left_out[REPEATED] += 1
        latest[key] = row
    current, *others = (latest[key] for key in sorted(latest))
    uses = itertools.count(2)
    for row in others:
        if not _goes_on(current, row):
            yield current
            renamed = replace(row.job, id=f"{row.job.id}@{next(uses)}")
            current = replace(row, job=renamed, remarks=(*row.remarks, _REUSED))
        elif current.state == "RESIZING":
            tally.left_out["a later size of a resized job"] += 1
            longer = replace(current.job, duration=current.job.duration + row.job.duration)
            current = replace(current, job=longer, state=row.state, running=row.running)
        else:
            tally.left_out["an earlier run of a requeued job"] += 1
            first = current.job
            job = replace(
                row.job,
                id=first.id,
                submit=first.submit,
                eligible=first.eligible,
                ran_before=first.ran_before + first.duration + first.suspended,
            )
            current = replace(row, job=job)
    yield current


def _goes_on(before: JobRow, after: JobRow) -> bool:
    job = before.job
    if job.user != after.job.user:
        return False
    if before.state in _GOES_ON or before.running:
        return True
    end = job.start and job.start + job.duration + job.suspended
    return end is not None and abs(after.job.submit - end) <= _SLACK
