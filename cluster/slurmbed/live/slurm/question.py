"""A question to Slurm, and the ways of putting one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from slurmbed.live.slurm.records import NodeRecord, PartitionSnapshot, Record, Step

T = TypeVar("T")


@dataclass(frozen=True)
class Question(Generic[T]):
    """`read` takes the output of the shell `command`."""

    command: str
    read: Callable[[str], list[T]]


class Dialect(Protocol):
    """As root and with --all, neither PrivateData nor a hidden partition filters an answer."""

    def jobs(self, *ids: str) -> Question[Record]: ...

    def steps(self) -> Question[tuple[str, Step]]:
        """Ask for each step, after its job's id."""

    def nodes(self, *names: str) -> Question[NodeRecord]: ...

    def partitions(self) -> Question[PartitionSnapshot]: ...
