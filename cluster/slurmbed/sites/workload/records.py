"""Recorded jobs, and the calls of sbatch that make them. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class RecordedJob:
    """A job, an array's task or a het job's component, as the file has it.

    It waits from `eligible`, which is never before `submit`. A text that the file lacks is empty.
    """

    id: str
    name: str
    user: str
    account: str
    partition: str
    qos: str
    submit: int
    eligible: int
    # None if the file does not say when it started.
    start: int | None
    duration: int
    cpus: int
    # Its index in its array.
    task: int | None = None
    # If it was requeued, `start` and `duration` are of its last run, and it ran so long before.
    ran_before: int = 0
    # For so long of its last run, beyond `duration`.
    suspended: int = 0


@dataclass(frozen=True)
class Submission:
    """One call of sbatch. `components` has one list of options, or one for each of a het job's.

    The options are the whole request but for `--array` and `--begin`, which follow from the jobs.
    `jobs` has one job, or an array's tasks, or a het job's components in order. They have the
    same `user`, `submit` and `eligible`.
    """

    components: tuple[tuple[str, ...], ...]
    jobs: tuple[RecordedJob, ...]


@dataclass(frozen=True)
class Workload:
    """`submissions` are in the order of their times. `left_out` counts rows by reason, and `notes`
    tell what the file does not say, and what was assumed in its place."""

    path: str
    submissions: tuple[Submission, ...]
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def jobs(self) -> list[RecordedJob]:
        return [job for submission in self.submissions for job in submission.jobs]
