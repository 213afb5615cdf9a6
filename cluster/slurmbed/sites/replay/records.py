"""What comes out of a replay. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Fate = Literal[
    "completed", "timed out", "preempted", "node failed", "refused", "never started", "cancelled"
]
UnknownKind = Literal["gres", "gres types", "constraints"]


@dataclass(frozen=True)
class Jitter:
    """How a control differs: the controller's timers are `phase` seconds early, and with a `seed`
    each job may arrive a second late."""

    phase: int = 0
    seed: int | None = None


@dataclass(frozen=True)
class Run:
    """One time that a job had its nodes. It was `suspended` for so many seconds of that."""

    start: int
    end: int
    cpus: int
    suspended: int = 0
    # When the job became eligible for this run, and where it ran.
    eligible: int | None = None
    nodes: str = ""


@dataclass(frozen=True)
class Outcome:
    """What Slurm did with a job. One that was requeued has several runs.

    `reason` is what sbatch said to a refusal, or why the job still waited at the end. The
    partition, QOS and account are those that Slurm gave it, and empty if it was refused.
    A job is `cancelled` if it still waited when it was withdrawn. One that was left waiting had
    been `eligible` since then, or never was.
    """

    fate: Fate
    runs: tuple[Run, ...] = ()
    reason: str = ""
    partition: str = ""
    qos: str = ""
    account: str = ""
    eligible: int | None = None


@dataclass(frozen=True)
class ReplayedSite:
    """`cpus` are those in service. The site's schedulers pass at least once an `interval`.

    Of the `real_seconds`, slurmctld had a processor for `controller_seconds`.
    """

    path: str
    slurm: str
    nodes: int
    cpus: int
    interval: int
    simulated_seconds: int
    real_seconds: float
    controller_seconds: float = 0


@dataclass(frozen=True)
class UnknownRequests:
    """The record does not tell which jobs asked for these `names` of generic resources, of their
    types or of features. So no figure is known that has a job of the `partitions` in it.

    `why` is a sentence for the reader, with the remedy.
    """

    kind: UnknownKind
    names: tuple[str, ...]
    partitions: tuple[str, ...]
    why: str


@dataclass(frozen=True)
class Schedule:
    """One side's replay. `outcomes` are by job id, and `notes` tell what differs from the site."""

    site: ReplayedSite
    outcomes: Mapping[str, Outcome]
    partition_cpus: Mapping[str, int]
    notes: tuple[str, ...] = ()
    unknown: tuple[UnknownRequests, ...] = ()
    # What the site's priorities depend on, and the replay was not given.
    lacks: tuple[Literal["accounts", "usage"], ...] = ()
