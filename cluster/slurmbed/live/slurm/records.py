"""What Slurm says of its jobs, steps, nodes and partitions, in the same form for every release."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from slurmbed.slurm_text.states import FINAL

# Slurm has given up on the job.
NEVER = re.compile(r"DependencyNeverSatisfied|BadConstraints|.*requeued[ _]held|JobHoldMaxRequeue")
# The job asks for more than a limit allows, however idle the cluster becomes.
_OVER_LIMIT = re.compile(
    r"Partition(Config|NodeLimit|TimeLimit)|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|MaxMemPerLimit|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)


class Files(NamedTuple):
    """Where a job's output goes: its folder, and patterns that are empty for the default."""

    folder: str
    output: str
    error: str


@dataclass(frozen=True)
class Record:
    """A plain job, an array task or a het component. `job` is the id that sbatch printed."""

    job: int
    task: int | None
    component: int | None
    name: str
    user: str
    state: str
    flags: frozenset[str] = frozenset()
    reason: str = ""
    status: int = 0
    nodes: str = ""
    restarts: int = 0
    raw_id: int = 0
    batch_host: str = ""
    # Only a brief record has these two.
    files: Files | None = None
    sluid: str = ""
    description: str = ""
    held: bool = False
    # A pending task of an array may have no record of its own yet.
    shares_record: bool = False
    partition: str = ""
    comment: str = ""
    cpus: int = 0
    time_limit: int | None = None
    submit_time: int = 0
    # A job that has not started or ended has the times that Slurm expects.
    start_time: int | None = None
    suspend_time: int | None = None
    end_time: int | None = None
    info: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def key(self) -> tuple[int, int, int]:
        return self.job, -1 if self.task is None else self.task, self.component or 0

    @property
    def id(self) -> str:
        return spell(self.job, self.task, self.component)

    @property
    def ended(self) -> bool:
        # A job that is still completing holds its nodes, and may yet be requeued.
        return self.state in FINAL and "COMPLETING" not in self.flags

    @property
    def abandoned(self) -> bool:
        return self.state == "PENDING" and bool(NEVER.fullmatch(self.reason))

    @property
    def over_limit(self) -> bool:
        return self.state == "PENDING" and bool(_OVER_LIMIT.fullmatch(self.reason))

    def with_files_of(self, brief: "Record") -> "Record":
        return replace(self, files=brief.files, sluid=brief.sluid)

    def __str__(self) -> str:
        described = "" if self.ended else self.description
        details = [
            self.reason,
            described,
            f"exit code {self.status}" if self.ended and self.status else "",
        ]
        why = ", ".join(dict.fromkeys(filter(None, details)))
        state = "+".join([self.state, *sorted(self.flags)])
        return f"{self.id} is {state}" + (f" ({why})" if why else "")


@dataclass(frozen=True)
class Step:
    """A running step. `id` is what follows the job's id and a dot: `0`, `batch`, `1+0`."""

    id: str
    name: str
    state: str
    nodes: list[str]
    tasks: int


@dataclass(frozen=True)
class NodeRecord:
    """`state` has its flags, as in `IDLE+DRAIN`. `resumes` says that a time is set for that."""

    name: str
    state: str
    reason: str
    version: str
    features: tuple[str, ...]
    partitions: tuple[str, ...]
    resumes: bool
    info: Mapping[str, Any] = field(repr=False, compare=False)

    @property
    def flags(self) -> set[str]:
        return set(self.state.split("+"))

    @property
    def registered(self) -> bool:
        return bool(self.version) and not self.flags & {"UNKNOWN", "NOT_RESPONDING"}

    def __str__(self) -> str:
        return f"{self.name} is {self.state}"


@dataclass(frozen=True)
class PartitionSnapshot:
    name: str
    state: str
    nodes: str = ""
    time_limit: int | None = None
    priority_tier: int = 1

    def __str__(self) -> str:
        return f"{self.state} on {self.nodes or 'no nodes'}"


@dataclass(frozen=True)
class Tables:
    """All jobs since the last reset, nodes and partitions, at a `time` of the cluster's clock."""

    time: float
    jobs: list[Record]
    nodes: list[NodeRecord]
    partitions: list[PartitionSnapshot]


def spell(job: int, task: int | None, component: int | None) -> str:
    if task is not None:
        return f"{job}_{task}"
    return str(job) if component is None else f"{job}+{component}"
