"""Commands at their times, and what the recorded jobs tell of when the site gave them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, NotRequired, TypedDict

from slurmbed.model.site import ranges
from slurmbed.sites.workload.asked import by_name
from slurmbed.sites.workload.records import RecordedJob, Workload

YEAR = 365 * 86400
# A replay may start a job so much later than the site did, and still be right.
_SLACK = 60


class TimedCommand(TypedDict):
    """A command for root. If it fails, later jobs go without the option that it `enables`."""

    at: int
    argv: list[str]
    what: str
    enables: NotRequired[str]


class Stay(NamedTuple):
    """A job's run on a node. Its time limit would have let it stay for `limit` seconds."""

    start: int
    end: int
    limit: int
    reservation: str


def runs_of(job: RecordedJob) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the nodes of each of a job's runs."""
    yield from ((run.start, run.end, run.nodes) for run in job.earlier)
    if job.start is not None:
        yield job.start, job.end, job.nodes


def requests(workload: Workload) -> Iterator[tuple[RecordedJob, tuple[str, ...]]]:
    """Yield each job with its options."""
    for submission in workload.submissions:
        het = len(submission.components) > 1
        for index, job in enumerate(submission.jobs):
            yield job, submission.components[index if het else 0]


def stays_on(nodes: Collection[str], workload: Workload) -> dict[str, list[Stay]]:
    """Return the runs on each of these nodes, in the order of their starts."""
    wanted, found = {*nodes}, defaultdict[str, list[Stay]](list)
    for job, options in requests(workload) if wanted else ():
        for start, end, on in runs_of(job):
            if not (own := wanted.intersection(ranges.expand(on))):
                continue
            minutes = by_name(options).get("time", "")
            limit = YEAR if minutes == "UNLIMITED" else end - start
            limit = 60 * int(minutes) if minutes.isdecimal() else limit
            stay = Stay(start, end, limit, job.reservation)
            for node in own:
                found[node].append(stay)
    return {node: sorted(found[node]) for node in wanted}


def last_start(stays: Iterable[Stay], period_start: int) -> int:
    """Return the last start of those runs that a replay has, or 0."""
    return max((one.start for one in stays if one.end > period_start), default=0)


def soon_after(start: int, latest: int, period_start: int) -> int:
    """Return a time by which a job has had its `start` in a replay too, at the `latest`.

    The driver runs a command of `period_start + 1` as soon as the carried jobs have their nodes.
    """
    if start < period_start:
        return period_start + 1
    return min(start + min(_SLACK, (latest - start + 1) // 2), latest)
