"""Slurm's tables at one moment, as values that never change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from slurmbed.actions.jobs import records
from slurmbed.actions.jobs.records import FINAL, Record

Json = Mapping[str, Any]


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
class PartitionSnapshot:
    name: str
    state: str
    nodes: str = ""
    time_limit: int | None = None
    priority_tier: int = 1

    def __str__(self) -> str:
        return f"{self.state} on {self.nodes or 'no nodes'}"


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


def from_json(time: float, tables: Mapping[str, Sequence[Json]], first_job: int) -> Snapshot:
    """Read what `scontrol show --json` says of jobs, nodes and partitions."""
    found = (each for item in tables["jobs"] for each in records.from_json(item))
    ordered = sorted(found, key=lambda each: each.key)
    return Snapshot(
        time,
        {each.id: _job(each) for each in ordered if each.job >= first_job},
        {each["name"]: _node(each) for each in tables["nodes"]},
        {each["name"]: _partition(each) for each in tables["partitions"]},
    )


def _job(record: Record) -> JobSnapshot:
    info, pending, ended = record.info, record.state == "PENDING", record.state in FINAL
    # Slurm gives a pending job an expected start, and one that never ran a start at its end.
    ran = not pending and bool(record.nodes or record.batch_host or record.state == "COMPLETED")
    shared = _positive(info["array_job_id"]) and not info["array_task_id"]["set"]
    return JobSnapshot(
        id=record.id,
        state=record.state,
        held=pending and bool(info["hold"]),
        reason=record.reason,
        name=record.name,
        user=record.user,
        partition=info["partition"],
        comment=info["comment"],
        cpus=_positive(info["cpus"]) or 0,
        nodes=record.nodes,
        time_limit=_positive(info["time_limit"]),
        restarts=record.restarts,
        exit_code=record.status if ended and ran else None,
        submit_time=_positive(info["submit_time"]) or 0,
        start_time=_positive(info["start_time"]) if ran else None,
        suspend_time=_positive(info["suspend_time"]) if ran else None,
        end_time=_positive(info["end_time"]) if ended else None,
        raw_id=None if shared else record.raw_id,
    )


def _node(info: Json) -> NodeSnapshot:
    state = "+".join(info["state"])
    return NodeSnapshot(info["name"], state, info["reason"], tuple(info["active_features"]))


def _partition(info: Json) -> PartitionSnapshot:
    return PartitionSnapshot(
        name=info["name"],
        state="+".join(info["partition"]["state"]),
        nodes=info["nodes"]["configured"],
        time_limit=_positive(info["maximums"]["time"]),
        priority_tier=info["priority"]["tier"],
    )


def _positive(value: Json) -> int | None:
    return (int(value["number"]) or None) if value["set"] and not value["infinite"] else None
