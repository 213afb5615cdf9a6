"""Make jobs of the rows that share an id.

Exports overlap, ids wrap around, and `sacct -D` has a row for each run of a job. A run is PREEMPTED
or NODE_FAIL if Slurm requeued it for that. It is REQUEUED after `scontrol requeue`, RequeueExit or
a turn of scrontab.
"""

from collections.abc import Iterable, Iterator
from itertools import count, groupby
from operator import attrgetter

from slurmbed.sites.workload.reading import REPEATED, Tally
from slurmbed.sites.workload.records import EarlierRun
from slurmbed.sites.workload.rows import JobRow

_REQUEUED = ("REQUEUED", "PREEMPTED", "NODE_FAIL")
_REUSED = "had the id of an earlier job. The report tells them apart as ID and ID@2"
_RAN_AGAIN = (
    "ran again under the same id, as after scrontab or a requeue. Such a run is a job of its own, "
    "named ID@2 and so on"
)
# Slurm gives a requeued job a new Submit time: that at which its run ended.
_SLACK = 2
_RUN = attrgetter("part", "job.id", "job.submit", "job.user")


def distinct(rows: Iterable[JobRow], tally: Tally) -> list[JobRow]:
    """Return the last word on each run, in order of id and then of time."""
    found: list[JobRow] = []
    number = attrgetter("number")
    for _, numbered in groupby(sorted(rows, key=number), number):
        same = [*numbered]
        found += same if len(same) == 1 else _last_words(same, tally)
    return found


def _last_words(rows: list[JobRow], tally: Tally) -> Iterator[JobRow]:
    for _, same in groupby(sorted(rows, key=_RUN), _RUN):
        row, *others = same
        if others:
            tally.left_out[REPEATED] += len(others)
            row = max([row, *others], key=_progress)
        yield row


def _progress(row: JobRow) -> tuple[bool, bool, int, bool]:
    return row.end is not None, row.job.withdrawn is None, row.job.duration, not row.job.held


def jobs(rows: list[JobRow], tally: Tally, outages_known: bool) -> list[JobRow]:
    """Return a row for each job, given the `distinct` ones."""
    # The replay's Slurm ends such runs by itself.
    replayed = ("PREEMPTED", "NODE_FAIL") if outages_known else ("PREEMPTED",)
    found: list[JobRow] = []
    for _, same in groupby(rows, attrgetter("job.id")):
        first, *others = same
        found += _joined(first, others, replayed, tally) if others else (first,)
    return found


def _joined(
    current: JobRow, later: list[JobRow], replayed: tuple[str, ...], tally: Tally
) -> Iterator[JobRow]:
    uses = count(2)
    for row in later:
        job = current.job
        if current.running and job.end > row.job.submit:
            # The database has missed its end, which was before the id was used again.
            job = job._replace(duration=max(job.duration - (job.end - row.job.submit), 0))
            current = current._replace(job=job, end=job.end)
        same_user = job.user == row.job.user
        if same_user and current.state == "RESIZING":
            tally.left_out["a later size of a resized job"] += 1
            longer = job._replace(duration=job.duration + row.job.duration)
            current = current._replace(job=longer, state=row.state, end=row.end)
        elif same_user and current.state == "PENDING" and "+" in job.id:
            tally.left_out["a het job's start that Slurm took back"] += 1
            merged = row.job._replace(id=job.id, submit=job.submit, eligible=job.eligible)
            current = row._replace(job=merged, follows=current.follows)
        elif same_user and current.state in replayed and job.start:
            earlier = (*job.earlier, EarlierRun(job.eligible, job.start, job.end, job.nodes))
            # The last row lacks nodes if the job did not start again.
            asked = current if row.job.withdrawn is not None else row
            cpus = asked.job.cpus
            merged = row.job._replace(id=job.id, submit=job.submit, cpus=cpus, earlier=earlier)
            current = row._replace(job=merged, options=asked.options, follows=current.follows)
        else:
            yield current
            again = same_user and (
                current.state in _REQUEUED or abs(row.job.submit - job.end) <= _SLACK
            )
            current = row._replace(
                job=row.job._replace(id=f"{row.job.id}@{next(uses)}"),
                remarks=(*row.remarks, _RAN_AGAIN if again else _REUSED),
                follows=job.id if again else "",
            )
    yield current
