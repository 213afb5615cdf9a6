"""One thing that happened."""

from dataclasses import dataclass
from typing import Literal

from slurmbed.feed.snapshots import JobSnapshot, NodeSnapshot, PartitionSnapshot

Kind = Literal[
    "submitted",
    "held",
    "released",
    "started",
    "suspended",
    "resumed",
    "requeued",
    "updated",
    "finished",
    "cancelled",
    "purged",
    "reverted",
    "lost",
    "node",
    "partition",
]
Subject = JobSnapshot | NodeSnapshot | PartitionSnapshot


@dataclass(frozen=True)
class Event:
    """A change to the job, node or partition `id`, numbered from 1 within its feed.

    `before` and `after` are what the polls on either side showed, and None where there was no
    record. `time` is that of the later poll. An event is `inferred` if no poll saw the state that
    it led to.
    """

    sequence: int
    time: float
    kind: Kind
    id: str
    inferred: bool
    before: Subject | None
    after: Subject | None

    @property
    def job(self) -> JobSnapshot | None:
        """The job as last seen. None for the events of nodes and partitions."""
        latest = self.after or self.before
        return latest if isinstance(latest, JobSnapshot) else None

    def __str__(self) -> str:
        state = self.after or ("" if self.job else "removed")
        text = f"{self.kind:<9} {self.id:<7} {state}".rstrip()
        return text + (" [inferred]" if self.inferred else "")
