"""Keep the workers' job from standing in the way of the jobs that tests submit."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .step import WorkerStep, ask_slurm

# Why a job may wait for what the workers' job holds, or counts towards.
_WANTS_ROOM = re.compile(r"Resources|Licenses|(Assoc|QOS)(Grp|MaxJobs|Max.*PerUser).*")
# For how many looks, a second apart, the queue must stand still: with no job running, or with some.
_ALONE, _BESIDE_OTHERS = 2, 10


class QueuedJob(NamedTuple):
    id: str
    uid: str
    state: str
    submitted_on: str
    reason: str


def starved(queue: Sequence[QueuedJob], looks: int) -> list[QueuedJob]:
    """Return the jobs that seem to wait for the workers' job, which is not in `queue`."""
    needed = _ALONE if _all_wait(queue) else _BESIDE_OTHERS
    waiting = [job for job in queue if job.state == "PENDING" and _WANTS_ROOM.fullmatch(job.reason)]
    return waiting if looks >= needed else []


def _all_wait(queue: Sequence[QueuedJob]) -> bool:
    return all(job.state == "PENDING" for job in queue)


def watch_queue(steps: Sequence[WorkerStep], stopped: threading.Event) -> None:
    """Until `stopped`, make room for the jobs that the last of `steps` starves."""
    last: list[QueuedJob] = []
    looks = 0
    while not stopped.wait(1):
        if (step := steps[-1]).has_job:
            queue = [job for job in _queue() if job.id != step.tasks[0].job]
            last, looks = queue, looks + 1 if queue == last else 1
            if jobs := starved(queue, looks):
                _make_room(step, jobs, _all_wait(queue))


def _queue() -> list[QueuedJob]:
    fields = "JobID:|,UserID:|,State:|,AllocNodes:|,Reason:"
    rows = ask_slurm("squeue", "--all", "--noheader", f"--Format={fields}").splitlines()
    return [QueuedJob(*row.split("|", 4)) for row in rows]


def _make_room(step: WorkerStep, jobs: Collection[QueuedJob], for_ever: bool) -> None:
    if not re.search(r"(?m)^ProctrackType\b.*cgroup", ask_slurm("scontrol", "show", "config")):
        step.end_job()
    elif for_ever:
        # The end of the job would kill every worker. This fails one test, which would else hang.
        nodes = {task.node for task in step.tasks}
        for job in jobs:
            is_ours = job.uid == str(os.getuid()) and job.submitted_on in nodes
            if is_ours and job.reason == "Resources":
                ask_slurm("scancel", job.id)
                print(
                    f"slurmbed: cancelled job {job.id}, which needs what the workers hold. With "
                    "proctrack/cgroup they cannot give it up: run that test with -n 0.",
                    file=sys.stderr,
                )
