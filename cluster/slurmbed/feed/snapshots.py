"""Slurm's tables at one moment, as values that never change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from slurmbed.live.slurm.records import PartitionSnapshot as PartitionSnapshot
from slurmbed.live.slurm.records import Record, Tables
from slurmbed.slurm_text.states import FINAL


@dataclass(frozen=True)
class JobSnapshot:
    """A job, an array task (`7_2`) or a het component (`7+1`).

    Times are in seconds since the epoch, and None until they have come. `time_limit` is in
    minutes, and None if there is none. `nodes` is a host range.
    """

    id: str
    state: str = "PENDING"
    held: bool = False
    reason: str = ""
    name: str = ""
    user: str = ""
    partition: str = ""
    comment: str = ""
    cpus: int = 0
    nodes: str = ""
    time_limit: int | None = None
    restarts: int = 0
    exit_code: int | None = None
    submit_time: int = 0
    start_time: int | None = None
    suspend_time: int | None = None
    end_time: int | None = None
    # None for a pending array task that still shares the array's record.
    raw_id: int | None = None

    @property
    def ended(self) -> bool:
        return self.state in FINAL

    def __str__(self) -> str:
        nodes = f" on {self.nodes}" if self.nodes and self.state != "PENDING" else ""
        status = f"exit code {self.exit_code}" if self.exit_code else ""
        details = ", ".join(filter(None, [self.reason, status]))
        return self.state + nodes + (f" ({details})" if details else "")


@dataclass(frozen=True)
class NodeSnapshot:
    """`state` has its flags, as scontrol prints it: `IDLE+DRAIN`."""

    name: str
    state: str
    reason: str = ""
    features: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.state + (f" ({self.reason})" if self.reason else "")


@dataclass(frozen=True)
class Snapshot:
    """One poll's answer, by job id and by name. `time` is the cluster's."""

    time: float
    jobs: Mapping[str, JobSnapshot] = field(default_factory=dict)
    nodes: Mapping[str, NodeSnapshot] = field(default_factory=dict)
    partitions: Mapping[str, PartitionSnapshot] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for table in ("jobs", "nodes", "partitions"):
            object.__setattr__(self, table, MappingProxyType(dict(getattr(self, table))))


def of(tables: Tables) -> Snapshot:
    return Snapshot(
        tables.time,
        {job.id: _job(job) for job in tables.jobs},
        {n.name: NodeSnapshot(n.name, n.state, n.reason, n.features) for n in tables.nodes},
        {partition.name: partition for partition in tables.partitions},
    )


def _job(record: Record) -> JobSnapshot:
    pending, ended = record.state == "PENDING", record.state in FINAL
    # Slurm gives a pending job an expected start, and one that never ran a start at its end.
    ran = not pending and bool(record.nodes or record.batch_host or record.state == "COMPLETED")
    return JobSnapshot(
        id=record.id,
        state=record.state,
        held=pending and record.held,
        reason=record.reason,
        name=record.name,
        user=record.user,
        partition=record.partition,
        comment=record.comment,
        cpus=record.cpus,
        nodes=record.nodes,
        time_limit=record.time_limit,
        restarts=record.restarts,
        exit_code=record.status if ended and ran else None,
        submit_time=record.submit_time,
        start_time=record.start_time if ran else None,
        suspend_time=record.suspend_time if ran else None,
        end_time=record.end_time if ended else None,
        raw_id=None if record.shares_record else record.raw_id,
    )
