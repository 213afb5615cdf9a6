"""Which engine each node is on, in a cluster over several. All other hosts are on the first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from slurmbed.base.errors import SpecError
from slurmbed.model.spec.model import Spec

# The numbers of addresses between those of the first hosts and the nodes': that of the file server,
# and the block from which Swarm takes its own.
FILE_SERVER, SWARMS, SWARMS_PREFIX = 31, 32, 27


@dataclass(frozen=True)
class Spread:
    """`memory` has each engine's bytes, and `placed` the number of each node's engine.

    The shared folders lie under `shared_on`, or else on the first engine.
    """

    memory: Sequence[int]
    shared_on: str | None = None
    placed: Mapping[str, int] = field(default_factory=dict, repr=False)

    def over(self, nodes: Sequence[str]) -> Self:
        """Place the nodes in proportion to memory, neighbours together. Those placed stay."""
        counts = Counter(self.placed[name] for name in nodes if name in self.placed)
        new = [name for name in nodes if name not in self.placed]
        # Of equals the last is taken, as the first has the controller.
        engines, chosen = range(len(self.memory))[::-1], []
        for _ in new:
            chosen.append(min(engines, key=lambda at: (counts[at] + 0.5) / self.memory[at]))
            counts[chosen[-1]] += 1
        placed = {**self.placed, **dict(zip(new, sorted(chosen), strict=True))}
        return replace(self, placed={name: placed[name] for name in nodes})


def check(spec: Spec) -> None:
    """Refuse what would differ from one machine to the next."""
    if spec.mounts or spec.workdir:
        raise SpecError(
            f"{'mounts' if spec.mounts else 'workdir'} cannot work over several engines, as the "
            "folder is on one machine. Use image.copy, or `put` it into the shared home"
        )
