"""What a report holds. Times are seconds, and moments are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from slurmbed.sites.replay.figures import Figures
from slurmbed.sites.replay.gates import Verdict


@dataclass(frozen=True, slots=True)
class Result:
    """What became of a job on one side. `start` is that of its last run.

    The times are None unless it started, and the names are those that Slurm gave it.
    """

    fate: str
    reason: str
    wait: int | None
    slowdown: float | None
    start: int | None
    end: int | None
    runs: int
    partition: str
    qos: str
    account: str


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

    Waits and slowdowns are of the `compared` jobs, which started on each side. `noise` has, for
    each figure, the largest change that means nothing.
    """

    by: str
    name: str
    jobs: int
    compared: int
    new: Figures
    old: Figures | None
    recorded: Figures | None
    noise: Figures | None

    def change(self, figure: str) -> float | None:
        old, new = (self.old or {}).get(figure), self.new[figure]
        return None if old is None or new is None else new - old

    def is_noise(self, figure: str) -> bool | None:
        """None if there is no change to judge, or nothing to judge it by."""
        change, bound = self.change(figure), (self.noise or {}).get(figure)
        return None if change is None or bound is None else abs(change) <= bound


@dataclass(frozen=True)
class Unstarted:
    """The jobs that did not start on a side for one reason, with the first few ids."""

    side: str
    fate: str
    reason: str
    jobs: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Site:
    path: str
    slurm: str
    nodes: int
    cpus: int
    interval: int
    simulated_seconds: int
    real_seconds: float


@dataclass(frozen=True)
class Timeline:
    """By side, the mean for each of the equal steps from `start` to `end`."""

    start: int
    end: int
    busy_cpus: Mapping[str, tuple[float, ...]]
    waiting_jobs: Mapping[str, tuple[float, ...]]


@dataclass(frozen=True)
class Results:
    workload: str
    site: Site
    against: Site | None
    # How many more replays of the old side measured the noise.
    controls: int
    # The time over which utilisation is taken.
    window: tuple[int, int]
    overall: Group
    groups: tuple[Group, ...] = field(repr=False)
    jobs: tuple[ReplayedJob, ...] = field(repr=False)
    timeline: Timeline = field(repr=False)
    not_started: tuple[Unstarted, ...]
    left_out: Mapping[str, int]
    notes: tuple[str, ...]
    gates: tuple[Verdict, ...]

    @property
    def passed(self) -> bool:
        """Whether no gate failed."""
        return all(each.passed for each in self.gates)
