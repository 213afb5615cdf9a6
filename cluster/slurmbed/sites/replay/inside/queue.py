"""Slurm's jobs: submit, end and cancel them, and keep what becomes of each."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from slurmbed.sites.controller.agent.processes import Failure
from slurmbed.sites.replay.inside.cluster import SECOND, STALL, ClockedCluster
from slurmbed.sites.replay.inside.commands import run_as
from slurmbed.sites.replay.inside.events import JobEvents, Key
from slurmbed.sites.replay.inside.jobs import EndedRun, Job
from slurmbed.slurm_text import records
from slurmbed.slurm_text.messages import Phrase
from slurmbed.slurm_text.times import timestamp

_OURS = ("--parsable", "--output=/dev/null")
_COLUMNS = (
    *("ArrayJobID", "ArrayTaskID", "HetJobID", "HetJobOffset", "State", "EligibleTime"),
    *("EndTime", "Partition", "QOS", "Account", "Reason"),
)
# So many jobs are named in one command.
_AT_ONCE = 500
_FATES = {
    "COMPLETED": "completed",
    "CANCELLED": "completed",
    "TIMEOUT": "timed out",
    "DEADLINE": "timed out",
    "PREEMPTED": "preempted",
    "REQUEUED": "preempted",
    "NODE_FAIL": "node failed",
}
# Slurm also keeps a record of a job that loses a node, and of a het job's component that it takes
# back unlaunched because another cannot start.
_NO_RUN_ENDED = ("RESIZING", "PENDING")
# After these, Slurm may have requeued the job, and its record does not tell.
_MAY_RUN_AGAIN = ("preempted", "node failed")


class Queued(NamedTuple):
    """A job as squeue shows it. If it runs, it reaches its time limit at `deadline`."""

    job: Job
    waits: bool
    eligible: int | None
    deadline: int | None
    names: Sequence[str]
    reason: str


class JobQueue:
    """`open` counts the jobs that Slurm has taken and that have not `ended`, and `at` is the last
    that anything happened to. `on_start` gets each job that starts."""

    def __init__(self, cluster: ClockedCluster, on_start: Callable[[Job], None]) -> None:
        self._cluster, self._events, self._on_start = cluster, JobEvents(cluster.launches), on_start
        self._jobs: dict[Key, Job] = {}
        self.at: Job | None = None
        self.open = self.running = self.finished = self.last_change = 0

    @property
    def now(self) -> int:
        return self._cluster.now // SECOND

    def command(self, *argv: str, user: str = "root") -> tuple[bool, str]:
        """Return whether a command succeeded, and what it said."""
        status, output = run_as(user, argv, STALL)
        if status and Phrase.NO_ANSWER.search(output):
            self._cluster.check()
            raise Failure(f"slurmctld did not answer {argv[0]}: {plain(output)}")
        return not status, output

    def submit(self, user: str, options: Sequence[str], jobs: Sequence[Job], array: bool) -> int:
        """Return the id that sbatch gives the jobs, or 0 if it refuses them."""
        self.at, self.last_change = jobs[0], max(self.last_change, self.now)
        taken, output = self.command("sbatch", *_OURS, *options, user=user)
        if not taken:
            for job in jobs:
                job.fate, job.reason, job.ended = "refused", plain(output), self.now
            self.finished += len(jobs)
            return 0
        found = filter(None, (Phrase.SUBMITTED.search(line) for line in output.splitlines()))
        number = int([*found][-1][1])
        for job in jobs:
            job.id = f"{number}_{job.planned.part}" if array else str(number)
            job.leader = None if array or job is jobs[0] else jobs[0]
            self._jobs[number, job.planned.part] = job
        self.open += len(jobs)
        return number

    def run_until(self, time: int, *, jump: bool = False) -> None:
        """Move the clock to a time in nanoseconds. Unless it jumps, it stops at a launch."""
        (self._cluster.jump if jump else self._cluster.run_until)(time)
        self.catch_up()

    def end(self, job: Job) -> None:
        """End a job that runs."""
        run = job.live
        assert run
        self.at, job.told = job, True
        self._cluster.end(run.job)
        self.catch_up()
        if job.live is run:
            # With --no-kill, a job outlives the node that had its script.
            self.command("scancel", str(run.job))
            self.run_until(self._cluster.now)
        if job.live is run:
            raise Failure("slurmctld did not end it")

    def cancel(self, jobs: Collection[Job]) -> None:
        """Take jobs that do not run out of the queue."""
        wanted = {job for job in jobs if job.ended is None}
        if not wanted:
            return
        self.at = next(job for job in jobs if job in wanted)
        found = [row for row in self.show(wanted) if row.job in wanted and row.waits]
        for ids in _batches(row.job.id for row in found):
            self.command("scancel", *ids)
        self.catch_up()
        for row in found:
            self.leave(row, "cancelled")

    def update(self, jobs: Collection[Job], *settings: str) -> None:
        """Change jobs as root, each with all of its array. Slurm may complain of a limit that a
        job is past, and make the change all the same."""
        for ids in _batches(job.id.partition("_")[0] for job in jobs):
            self.command("scontrol", "update", f"JobId={','.join(ids)}", *settings)

    def leave(self, row: Queued, fate: str) -> None:
        """Give a job that waits its last fate."""
        job = row.job
        job.fate, job.reason, job.names, job.eligible = fate, row.reason, row.names, row.eligible
        self._settle(job, self.now)
        self._tell(job)

    def has_ended(self, job: Job) -> bool:
        """Say whether a job will never run again. Slurm is asked if its record leaves a doubt."""
        in_doubt = job.ended is None and not job.live and job.fate in _MAY_RUN_AGAIN
        if in_doubt and not any(row.job is job for row in self.show([job])):
            self._settle(job, job.runs[-1].end)
        return job.ended is not None

    def show(self, jobs: Collection[Job] = ()) -> Iterator[Queued]:
        """Yield the jobs that wait or run: at least these, or else all."""
        ids = {job.id for job in jobs}
        # slurmctld sends all jobs unless one is named, which it may have forgotten.
        only = [f"--jobs={ids.pop()}"] if len(ids) == 1 else []
        columns = ",".join(f"{name}:|" for name in _COLUMNS)
        argv = "squeue", "--all", "--array", "--noheader", f"--Format={columns}", *only
        listed, shown = self.command(*argv)
        if not listed and not only:
            raise Failure(f"squeue failed: {plain(shown)}")
        for cells in (line.split("|") for line in shown.splitlines()):
            if len(cells) <= len(_COLUMNS):
                continue
            base, task, leader, offset, state, eligible, end, *rest = cells[: len(_COLUMNS)]
            base, part = (leader, offset) if offset.isdigit() else (base, task)
            job = self._jobs[int(base), int(part) if part.isdigit() else 0]
            *names, reason = map(records.value, rest)
            yield Queued(job, state == "PENDING", moment(eligible), moment(end), names, reason)

    def catch_up(self) -> None:
        """Take note of each job that Slurm has ended or launched."""
        fresh = {start.key: start for start in self._events.starts()}
        closed = []
        for key, fields in self._events.ends():
            if records.value(fields["NodeList"]) and fields["JobState"] not in _NO_RUN_ENDED:
                closed.append(job := self._jobs[key])
                if not job.live:
                    # It was preempted as soon as it was launched.
                    fresh.pop(key, None)
                self._close(job, fields)
        for key, start in fresh.items():
            job = self.at = self._jobs[key]
            job.live, job.started, job.told = start, self.now, False
            self.running += 1
            self.last_change = self.now
            self._on_start(job)
        for job in closed:
            self._tell(job)

    def _close(self, job: Job, fields: records.Fields) -> None:
        self.at, leader, state = job, job.leader or job, fields["JobState"]
        # Anything else is the container's doing, such as a want of memory, and not the site's.
        if state not in _FATES or (_FATES[state] == "completed" and not leader.told):
            self._cluster.check()
            raise Failure(f"a job became {state} by itself")
        start = job.started if job.live else timestamp(fields["StartTime"])
        end, eligible = timestamp(fields["EndTime"]), moment(fields["EligibleTime"])
        # A run that Slurm cut short may have been suspended for longer.
        suspended = 0 if leader.length is None else max(end - start - leader.length, 0)
        eligible = eligible and min(eligible, start)
        cpus, nodes = int(fields["ProcCnt"]), fields["NodeList"]
        job.runs.append(EndedRun(start, end, cpus, suspended, eligible, nodes))
        job.fate, job.reason = _FATES[state], ""
        # Of the partitions that a job could choose from, Slurm lists the one that it got first.
        names = (fields[key].partition(",")[0] for key in ("Partition", "QOS", "Account"))
        job.names = [*map(sys.intern, names)]
        if job.live:
            job.live = None
            self.running -= 1
        if job.fate not in _MAY_RUN_AGAIN:
            self._settle(job, end)
        self.last_change = max(self.last_change, end)

    def _settle(self, job: Job, end: int) -> None:
        if job.ended is None:
            job.ended = end
            self.open -= 1
            self.finished += 1

    def _tell(self, job: Job) -> None:
        for watcher in job.watchers:
            watcher()


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    """Yield jobs' ids, as many at a time as a command is to name."""
    ids = [*dict.fromkeys(names)]
    return (ids[first : first + _AT_ONCE] for first in range(0, len(ids), _AT_ONCE))


def joined(components: Sequence[Sequence[str]]) -> list[str]:
    """Return sbatch's options for the components of a job."""
    return [*chain.from_iterable((":", *options) for options in components)][1:]


def moment(text: str) -> int | None:
    """Read a time of Slurm's. Return None for its words for none."""
    return timestamp(text) if text[:1].isdigit() else None


def plain(output: str) -> str:
    """Return what a command said, on one line."""
    return " ".join(Phrase.COMMAND_PREFIX.remove(line.strip()) for line in output.splitlines())
