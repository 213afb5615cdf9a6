"""Recorded jobs, and the calls of sbatch that make them. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# What a record may not tell of a request. With "gres", only its TRES can tell of generic resources,
# and so only of those that the site tracks. With "types", those are only what it got, of a type
# that Slurm may have chosen. With "tres", it has no TRES at all.
Untold = Literal["gres", "types", "tres", "constraints"]


class EarlierRun(NamedTuple):
    """A run that preemption or a failed node cut short, after which the job was requeued."""

    eligible: int
    start: int
    end: int
    # Where it ran, as for a job's last run.
    nodes: str = ""


class Dependency(NamedTuple):
    """A job waits for the recorded job or array `on`, and then for `delay` seconds."""

    kind: Literal["after", "afterany", "aftercorr"]
    on: str
    delay: int = 0


class RecordedJob(NamedTuple):
    """A job, an array's task or a het job's component, as the file has it.

    It waits from `eligible`, which is never before `submit`. If it has `earlier` runs, `submit` is
    of the first and the other times are of the last. A text that the file lacks is empty.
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
    # For so long of its last run, beyond `duration`.
    suspended: int = 0
    # Its runs before the last, which a replay's Slurm brings about by itself, or does not.
    earlier: tuple[EarlierRun, ...] = ()
    # If it never started: when it was cancelled, or else the export's time. It has no `duration`.
    withdrawn: int | None = None
    # It was not eligible when it was withdrawn, so it has no wait: `eligible` is `withdrawn`.
    held: bool = False
    # The Unix group under which it was submitted.
    group: str = ""
    # Where it ran, as Slurm writes a list of nodes, and in which reservation.
    nodes: str = ""
    reservation: str = ""
    # What it got, or else asked for, as sacct writes TRES.
    tres: str = ""
    # The scheduler that started it, if the file tells.
    scheduler: Literal["", "main", "backfill", "submit"] = ""
    untold: frozenset[Untold] = frozenset()
    # The minutes of --time on its command line, if it has that.
    typed_limit: int = 0

    @property
    def end(self) -> int:
        """When it left the queue or its nodes. If its start is unknown, the earliest such time."""
        if self.withdrawn is not None:
            return self.withdrawn
        return (self.start or self.eligible) + self.duration + self.suspended

    @property
    def first_eligible(self) -> int:
        return self.earlier[0].eligible if self.earlier else self.eligible


@dataclass(frozen=True, slots=True)
class Submission:
    """One call of sbatch. `components` has one list of options, or one for each of a het job's.

    The options are the whole request but for `--array` and `--begin`, which follow from the jobs.
    `jobs` has one job, or an array's tasks, or a het job's components in order. They have the
    same `user` and `submit`, and the same `eligible` unless Slurm is to decide that: by `after`,
    `singleton`, or the `throttle` of an array. No job is eligible before `begin`. Each job's time
    limit is `raised` to that value as it starts, if there is one.
    """

    components: tuple[tuple[str, ...], ...]
    jobs: tuple[RecordedJob, ...]
    begin: int | None = None
    after: tuple[Dependency, ...] = ()
    singleton: bool = False
    throttle: int | None = None
    raised: str = ""

    @property
    def held(self) -> bool:
        """Whether it must never start. If only some of its tasks are held, `throttle` held them."""
        return all(job.held and not job.earlier for job in self.jobs)


@dataclass(frozen=True)
class Workload:
    """`submissions` are in the order of their times. `left_out` counts rows by reason, and `notes`
    tell what the file does not say, and what was assumed in its place.

    The file has every job of the `period`, and those that ran or waited at its start.
    """

    path: str
    submissions: tuple[Submission, ...]
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    period: tuple[int, int] = (0, 0)
    # Whether the file tells when its jobs became eligible.
    has_eligible: bool = True

    @property
    def jobs(self) -> list[RecordedJob]:
        return [job for submission in self.submissions for job in submission.jobs]
