"""What became of each job, in the record and in a replay, and how long it waited."""

from collections.abc import Sequence
from dataclasses import dataclass

from slurmbed.sites.replay.records import Outcome, Run, Schedule
from slurmbed.sites.replay.report.results import Result
from slurmbed.sites.workload.records import RecordedJob, Workload

# A shorter job counts as this long, or a job of one second would outweigh all others.
SHORTEST = 10
# Slurm itself makes a job eligible within so many seconds of the time that it is given.
_PROMPT = 60
UNSTARTED = ("refused", "never started", "cancelled")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The record or one replay. `results` are in the order of the workload's jobs."""

    results: list[Result]
    # It tells how many CPUs there are. For the record, a replay's stands in.
    schedule: Schedule


class Waits:
    """Take each job's wait by one rule for the record and for every replay.

    Which jobs have a wait follows from the record alone, so no side can choose them. The one
    exception is a job that ran in the record and that a side refuses.
    """

    def __init__(self, workload: Workload, schedules: Sequence[Schedule]) -> None:
        self._jobs = jobs = workload.jobs
        self._start, self._end = workload.period
        held = (one for one in workload.submissions if one.after or one.singleton or one.throttle)
        self._awaiting = {job.id for one in held for job in one.jobs}
        self._recorded = [_recorded(job, self._start) for job in jobs]
        # A stranded job waits until all else has ended, which is longer than on any other side.
        every = (self._recorded, *(schedule.outcomes.values() for schedule in schedules))
        ends = (outcome.runs[-1].end for outcomes in every for outcome in outcomes if outcome.runs)
        self._horizon = max(self._end, max(ends, default=0))

    def recorded(self, schedule: Schedule) -> Outcomes:
        return Outcomes([*map(self._result, self._jobs, self._recorded, self._recorded)], schedule)

    def replayed(self, schedule: Schedule) -> Outcomes:
        outcomes = (schedule.outcomes[job.id] for job in self._jobs)
        return Outcomes([*map(self._result, self._jobs, self._recorded, outcomes)], schedule)

    def _result(self, job: RecordedJob, recorded: Outcome, outcome: Outcome) -> Result:
        fate, runs = outcome.fate, outcome.runs
        started = bool(runs) and fate not in UNSTARTED
        lost = fate == "refused" or (fate == "never started" and job.withdrawn is None)
        if fate == "cancelled" and (job.withdrawn or 0) >= self._end:
            fate = "never started"
        first = recorded.runs[0] if recorded.runs else None
        has_wait = not job.held and not (first and first.start < self._start)
        since = (first and first.eligible) or job.eligible
        queued = self._queued(job, since, outcome) if has_wait else ()
        wait = sum([last - first for first, last in queued]) if queued else None
        slowdown = None
        # How long a withdrawn job would have run is not known.
        if wait is not None and job.withdrawn is None:
            ran = sum([run.end - run.start for run in runs]) + (0 if started else job.duration)
            slowdown = max((wait + ran) / length(job, runs[-1] if started else None), 1.0)
        start, end = (runs[-1].start, runs[-1].end) if started else (None, None)
        names = outcome.partition, outcome.qos, outcome.account
        return Result(fate, outcome.reason, wait, slowdown, start, end, runs, *names, queued, lost)

    def _queued(
        self, job: RecordedJob, since: int, outcome: Outcome
    ) -> tuple[tuple[int, int], ...]:
        """Return when each of a job's waits began and ended. The record has it wait `since`."""
        ends = [(run.eligible, run.start) for run in outcome.runs]
        if outcome.fate in UNSTARTED:
            if job.withdrawn is not None:
                ends.append((outcome.eligible, job.withdrawn))
            elif outcome.fate != "refused":
                ends.append((outcome.eligible, self._horizon))
        queued = []
        for at, (eligible, until) in enumerate(ends):
            # A side that keeps a job from becoming eligible does not spare it the wait.
            if at:
                eligible = eligible or outcome.runs[at - 1].end
            elif eligible is None or since < self._start:
                eligible = since
            elif eligible > since + _PROMPT and job.id not in self._awaiting:
                # As by a begin time that job_submit.lua sets.
                eligible = since
            queued.append((min(eligible, until), until))
        return tuple(queued)


def length(job: RecordedJob, last: Run | None) -> int:
    """Return the time by which a slowdown is divided."""
    return max(last.end - last.start - last.suspended if last else job.duration, SHORTEST)


def cpus_held(run: Run) -> float:
    """When a job was suspended is not known, so that time is spread over its run."""
    return run.cpus * (1 - run.suspended / (run.end - run.start)) if run.suspended else run.cpus


def _recorded(job: RecordedJob, start: int) -> Outcome:
    """Return what the file tells of a job, without the runs that ended before the `start`."""
    runs = [
        Run(run.start, run.end, job.cpus, 0, run.eligible, run.nodes)
        for run in job.earlier
        if run.end > start
    ]
    names = job.partition, job.qos, job.account
    if job.withdrawn is not None:
        return Outcome("cancelled", tuple(runs), "", *names, job.eligible)
    if job.start is not None:
        runs.append(Run(job.start, job.end, job.cpus, job.suspended, job.eligible, job.nodes))
    return Outcome("completed", tuple(runs), "", *names)
