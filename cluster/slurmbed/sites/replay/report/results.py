"""What a report holds. Times are seconds, and moments are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from slurmbed.base.text import cut
from slurmbed.sites.replay.figures import GROUPINGS, Figures
from slurmbed.sites.replay.records import ReplayedSite, Run, UnknownRequests

# The figure by which a group waits longer or less.
MOVED_BY = "wait.mean"
# How many jobs are named to stand for many.
EXAMPLES = 3
FailureKind = Literal["refused", "stranded", "nothing started"]
Cause = Literal[
    "refused",
    "stranded",
    "untold",
    "eligibility",
    "configuration",
    "idle",
    "placement",
    "priority",
    "timing",
    "unclear",
]


@dataclass(frozen=True, slots=True)
class Result:
    """What became of a job on one side. `start` is that of its last run.

    `start` and `end` are None unless it started, and the names are those that Slurm gave it. A job
    has no `wait` if it was held, or ran when the period began, or is refused though it once ran.
    """

    fate: str
    reason: str
    wait: int | None
    slowdown: float | None
    start: int | None
    end: int | None
    history: tuple[Run, ...]
    partition: str
    qos: str
    account: str
    # When each part of its wait began and ended.
    queued: tuple[tuple[int, int], ...]
    # It was refused, or it ran in the record and cannot start here.
    lost: bool

    @property
    def runs(self) -> int:
        return len(self.history)


@dataclass(frozen=True, slots=True)
class ReplayedJob(Result):
    id: str
    name: str
    user: str
    cpus: int
    submit: int
    eligible: int
    recorded_wait: int | None
    old: Result | None


@dataclass(frozen=True)
class Group:
    """All jobs if `by` is empty, or else those of one partition, QOS, account, size or user.

    Waits and slowdowns are of the `compared` jobs, which have one on each side. `noise` has, for
    each figure, the largest change that means nothing. If the record does not tell all that its
    jobs depend on, the replayed figures are `unknown`: they are what such jobs would give if they
    asked for none of those kinds of thing.
    """

    by: str
    name: str
    jobs: int
    compared: int
    new: Figures
    old: Figures | None
    recorded: Figures | None
    noise: Figures | None
    unknown: tuple[str, ...]

    @property
    def label(self) -> str:
        if self.by == "size":
            return "1 CPU" if self.name == "1" else f"{self.name} CPUs"
        return f"{self.by} {cut(self.name, 40)}"

    @property
    def sides(self) -> dict[str, Figures]:
        sides = {"recorded": self.recorded, "old": self.old, "new": self.new}
        return {side: figures for side, figures in sides.items() if figures}

    def change(self, figure: str) -> float | None:
        old, new = (self.old or {}).get(figure), self.new[figure]
        return None if old is None or new is None else new - old

    def is_noise(self, figure: str) -> bool | None:
        """None if there is no change to judge, or nothing to judge it by."""
        change, bound = self.change(figure), (self.noise or {}).get(figure)
        return None if change is None or bound is None or self.unknown else abs(change) <= bound


@dataclass(frozen=True)
class Unstarted:
    """The jobs that did not start on a side for one reason, with the first few ids."""

    side: str
    fate: str
    reason: str
    jobs: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Usage:
    """By side, the mean for each of the equal steps from `start` to `end`."""

    start: int
    end: int
    busy_cpus: Mapping[str, tuple[float, ...]]
    waiting_jobs: Mapping[str, tuple[float, ...]]


@dataclass(frozen=True)
class GateResult:
    """A gate that is `unknown` cannot tell, and has not `passed`."""

    gate: str
    passed: bool
    detail: str
    unknown: bool = False


@dataclass(frozen=True)
class Failure:
    """A breach of the default rule by so many `jobs`, and how many of those ran elsewhere."""

    kind: FailureKind
    jobs: int
    old_ran: int
    record_ran: int
    examples: tuple[str, ...]
    detail: str


@dataclass(frozen=True)
class Error:
    """A figure of the waits, in the record and in the replay."""

    recorded: float | None
    replayed: float | None

    @property
    def difference(self) -> float | None:
        return (
            None
            if self.recorded is None or self.replayed is None
            else self.replayed - self.recorded
        )

    @property
    def error(self) -> float | None:
        """The difference as a share of the recorded figure. None if it is a share of nothing."""
        if not (difference := self.difference):
            return difference
        return difference / self.recorded if self.recorded else None


@dataclass(frozen=True)
class Difference:
    """The first `job` to differ, `at` a moment. What was `seen`, perhaps of an `other` job, is a
    fact. The `cause` is a guess from that, which `likely` puts in words."""

    job: str
    at: int
    recorded_wait: int | None
    wait: int | None
    cause: Cause
    other: str | None
    seen: str
    likely: str


@dataclass(frozen=True)
class Closeness:
    """Of the `jobs` that have a recorded wait, in a partition or in all, a share is `close`."""

    name: str
    jobs: int
    mean: Error
    p95: Error
    close: float | None
    poor: bool
    first_difference: Difference | None


@dataclass(frozen=True)
class Agreement:
    """`side` is the one that stands for the record: the old one, if there are two."""

    side: str
    overall: Closeness
    partitions: tuple[Closeness, ...]


@dataclass(frozen=True)
class Results:
    agreement: Agreement | None
    unknown: tuple[UnknownRequests, ...]
    workload: str
    site: ReplayedSite
    against: ReplayedSite | None
    # How many more replays of the old side measured the noise.
    controls: int
    # The period that the figures are of.
    window: tuple[int, int]
    overall: Group
    groups: tuple[Group, ...] = field(repr=False)
    jobs: tuple[ReplayedJob, ...] = field(repr=False)
    timeline: Usage = field(repr=False)
    not_started: tuple[Unstarted, ...]
    left_out: Mapping[str, int]
    notes: tuple[str, ...]
    gates: tuple[GateResult, ...]
    failures: tuple[Failure, ...]

    @property
    def status(self) -> int:
        """The exit status: 1 if a gate or the default rule fails, else 3 if a gate cannot tell."""
        if self.failures or any(not gate.passed and not gate.unknown for gate in self.gates):
            return 1
        return 3 if any(gate.unknown for gate in self.gates) else 0

    @property
    def passed(self) -> bool:
        return self.status == 0

    def side_name(self, side: str) -> str:
        return "replayed" if side == "new" and not self.against else side

    def movers(self, sign: int, most: int | None = None) -> list[Group]:
        """Return the groups whose mean wait rose, or for -1 fell, beyond noise.

        Each kind of group has its `most` furthest, or a site's many users would fill the list.
        """

        def moved(group: Group) -> float:
            doubted = group.unknown or group.is_noise(MOVED_BY)
            return 0 if doubted else sign * (group.change(MOVED_BY) or 0)

        ranked = sorted(
            (group for group in self.groups if moved(group) > 0), key=moved, reverse=True
        )
        kinds = ([group for group in ranked if group.by == by] for by in GROUPINGS)
        return [group for kind in kinds for group in kind[:most]]
