"""The record and each replay, in one form: lists in the order of the workload's jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slurmbed.sites.replay.records import Outcome, RecordedJob, Run, Schedule
from slurmbed.sites.replay.report.results import Result

# A shorter job counts as this long, or a job of one second would outweigh all others.
SHORTEST = 10
UNSTARTED = ("refused", "never started")


@dataclass(frozen=True)
class Side:
    results: list[Result]
    runs: list[tuple[Run, ...]]
    cpus: int
    partition_cpus: Mapping[str, int]


def replayed(jobs: Sequence[RecordedJob], schedule: Schedule) -> Side:
    outcomes = [schedule.outcomes[job.id] for job in jobs]
    results = [_result(job, outcome) for job, outcome in zip(jobs, outcomes, strict=True)]
    return Side(results, [each.runs for each in outcomes], schedule.cpus, schedule.partition_cpus)


def recorded(jobs: Sequence[RecordedJob], site: Schedule) -> Side:
    """The file does not say how many CPUs there were, so those of `site` stand in."""
    results, runs = [], []
    for job in jobs:
        ran: tuple[Run, ...] = ()
        if job.start is not None:
            end = job.start + job.duration + job.suspended
            ran = (Run(job.start, end, job.cpus, 0, job.suspended),)
        outcome = Outcome("completed", ran, "", job.partition, job.qos, job.account)
        results.append(_result(job, outcome, job.ran_before))
        runs.append(ran)
    return Side(results, runs, site.cpus, site.partition_cpus)


def length(run: Run) -> int:
    """Return the time by which a slowdown is divided."""
    return max(run.end - run.start - run.suspended, SHORTEST)


def _result(job: RecordedJob, outcome: Outcome, ran_before: int = 0) -> Result:
    wait = slowdown = start = end = None
    # A job that was requeued and never started again has runs, but no end to its wait.
    if outcome.runs and outcome.fate not in UNSTARTED:
        *earlier, last = outcome.runs
        start, end = last.start, last.end
        ran_before += sum(run.end - run.start for run in earlier)
        wait = max(start - job.eligible - ran_before, 0)
        slowdown = max((end - job.eligible) / length(last), 1.0)
    names = outcome.partition, outcome.qos, outcome.account
    return Result(
        outcome.fate, outcome.reason, wait, slowdown, start, end, len(outcome.runs), *names
    )
