"""The job feed: what happens to jobs, nodes and partitions, as ordered events."""

from slurmbed.feed.events import Event
from slurmbed.feed.snapshots import JobSnapshot, NodeSnapshot, PartitionSnapshot, Snapshot
from slurmbed.feed.watcher import Feed

__all__ = ["Event", "Feed", "JobSnapshot", "NodeSnapshot", "PartitionSnapshot", "Snapshot"]
