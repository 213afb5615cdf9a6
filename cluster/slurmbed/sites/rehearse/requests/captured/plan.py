"""Choose the requests that answer for all of a capture's jobs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from slurmbed.sites.rehearse.requests.captured import room
from slurmbed.sites.rehearse.requests.captured.grounds import Grounds, Numbering, Weigher
from slurmbed.sites.rehearse.requests.captured.jobs import CapturedJobs
from slurmbed.sites.rehearse.requests.captured.readings import Reading, Readings
from slurmbed.sites.rehearse.requests.captured.rules import Rulebook
from slurmbed.sites.rehearse.requests.captured.scripts import ScriptUse
from slurmbed.sites.workload.asked import Asked


class Trial(NamedTuple):
    """Stands for all requests with these grounds. One for `waiting` jobs passes no filter."""

    waiting: bool
    old: Grounds
    new: Grounds


class JobKind(NamedTuple):
    """Jobs that ask the same. `trials` has one for each way of each of the `readings`."""

    asked: Asked
    waiting: bool
    jobs: Sequence[str]
    readings: Sequence[Reading]
    trials: Sequence[Sequence[Trial]]


@dataclass
class JobPlan:
    """`kinds` are those that the change can touch.

    `requests` has what to send for each trial, the queue's first.
    """

    kinds: list[JobKind] = field(default_factory=list)
    requests: dict[Trial, Asked] = field(default_factory=dict)


def make_job_plan(
    jobs: CapturedJobs, books: tuple[Rulebook, Rulebook], use: ScriptUse, *, same_site: bool
) -> JobPlan:
    """Return the kinds of job that the change can touch, and the requests to send for them.

    With `same_site`, the sides differ in nothing but their nodes, partitions, QOS and accounts.
    A job with the same grounds on both then fares alike on both, and is not sent.
    """
    plan, numbers, readings = JobPlan(), Numbering(), Readings(*books, use)
    weighers = {
        waiting: [Weigher(book, ScriptUse() if waiting else use, numbers) for book in books]
        for waiting in (True, False)
    }

    def trials(own: Sequence[Reading], waiting: bool) -> list[list[Trial]]:
        old, new = weighers[waiting]
        return [[Trial(waiting, old.grounds(w), new.grounds(w)) for w in one.ways] for one in own]

    def add(asked: Asked, waiting: bool, ids: Sequence[str], own: list[Reading]) -> None:
        found = trials(own, waiting)
        if same_site and all(trial.old == trial.new for ways in found for trial in ways):
            return
        if not waiting:
            scripted = readings.of_scripted(asked)
            own, found = own + scripted, found + trials(scripted, waiting)
        plan.kinds.append(JobKind(asked, waiting, ids, own, found))
        for reading, ways in zip(own, found, strict=True):
            for way, trial in zip(reading.ways, ways, strict=True):
                plan.requests[trial] = max(plan.requests.get(trial, way), way, key=_bulk)

    queue = defaultdict(list)
    for job in jobs.queue:
        if not job.running:
            queue[job.asked].append(job.id)
    for asked, ids in queue.items():
        add(asked, True, ids, readings.of_waiting(asked))
    for request, past in jobs.history.items():
        # Only a script can tell a job without a batch script from one with.
        asked = request.asked if use.runs else request.asked._replace(command="sbatch")
        own = readings.of_past(request._replace(asked=asked))
        add(own[0].ways[0], False, past, own)
    return plan


def _bulk(asked: Asked) -> tuple[int, ...]:
    """Rank requests that fare alike. The largest is sent, as the likeliest to meet a limit."""
    size = room.size_of(asked.size)
    is_single = not any(option.startswith("--array=") for option in asked.more)
    return is_single, size.least_nodes, size.tasks * max(size.width, 1), size.mem, size.mem_per_cpu
