"""A site's nodes and partitions, with their defaults, node sets and ranges worked out."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from slurmbed.model.site import network
from slurmbed.model.site.ranges import expand
from slurmbed.model.site.syntax import Line, Pair, find
from slurmbed.slurm_text.states import CONFIGURED_OUT

_FUNCTION = re.compile(r"(feature|switch|block|ring)(with)?\{(.*)\}")
_ALIASES = {"feature": "features", "procs": "cpus"}
# A line that sets one of these does not inherit the other.
_RIVALS = (
    ("sockets", "socketsperboard"),
    ("defmempercpu", "defmempernode"),
    ("maxmempercpu", "maxmempernode"),
    ("allowaccounts", "denyaccounts"),
    ("allowqos", "denyqos"),
    ("oversubscribe", "shared"),
)


@dataclass(frozen=True, eq=False)
class Definition:
    """A `NodeName` or `PartitionName` line. `pairs` has what it inherits too, by lower-case key."""

    head: Pair
    pairs: Mapping[str, Pair]

    def value(self, name: str) -> str:
        return self.pairs[name].value if name in self.pairs else ""

    def items(self, name: str) -> list[str]:
        """Return a list's items; none if it is `ALL`, which restricts nothing."""
        items = pair.items if (pair := self.pairs.get(name.lower())) else []
        return [] if [item.upper() for item in items] == ["ALL"] else items

    def is_on(self, name: str) -> bool:
        return self.value(name).lower() in ("yes", "up", "true", "1")

    def number(self, name: str, default: int) -> int:
        return int(match[0]) if (match := re.match(r"\d{1,9}", self.value(name))) else default


class Layout:
    """Each node and each partition by name, with the line that defines it."""

    def __init__(
        self, lines: Mapping[str, Sequence[Line]], topology: Callable[[], Iterable[network.Unit]]
    ) -> None:
        """Take the lines of slurm.conf by their first key, in lower case."""
        self._lines, self._topology = lines, topology
        self.takes_dynamic_nodes = "maxnodecount" in lines
        self.nodes: dict[str, Definition] = {}
        for record in _definitions(lines.get("nodename", ())):
            for name in expand(record.head.value):
                self.nodes.setdefault(name, record)
        self.partitions: dict[str, Definition] = {}
        for record in _definitions(lines.get("partitionname", ())):
            self.partitions.setdefault(record.head.value, record)

    @cached_property
    def sets(self) -> dict[str, list[str]]:
        sets = {}
        for line in self._lines.get("nodeset", ()):
            listed, feature = find(line, "nodes"), find(line, "feature")
            names = list(expand(listed.value)) if listed else []
            if [name.upper() for name in names] == ["ALL"]:
                names = list(self.nodes)
            if feature:
                names += self.having(feature.value)
            sets[line[0].value] = names
        return sets

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """Each partition's nodes."""
        return {name: self.resolve(line.value("nodes")) for name, line in self.partitions.items()}

    @cached_property
    def unusable(self) -> set[str]:
        """The nodes that the site itself keeps out of service."""
        states = ((name, node.value("state").lower()) for name, node in self.nodes.items())
        names = {name for name, state in states if state in CONFIGURED_OUT}
        for line in self._lines.get("downnodes", ()):
            if not (state := find(line, "state")) or state.value.lower() in CONFIGURED_OUT:
                names.update(self.resolve(line[0].value))
        return names

    @property
    def in_service(self) -> list[str]:
        return [name for name in self.nodes if name not in self.unusable]

    @property
    def default_partition(self) -> str | None:
        chosen = [name for name, partition in self.partitions.items() if partition.is_on("default")]
        return chosen[-1] if chosen else None

    def named(self, *keys: str) -> list[str]:
        """Return what the partitions list under these keys, each name once."""
        lists = (record.items(key) for record in self.partitions.values() for key in keys)
        return list(dict.fromkeys(name for names in lists for name in names))

    def resolve(self, text: str) -> list[str]:
        """Return the nodes that a list of ranges, node sets and hostlist functions names."""
        if text.upper() == "ALL":
            return list(self.nodes)
        names = (node for name in expand(text) for node in self._meant_by(name))
        return [name for name in dict.fromkeys(names) if name in self.nodes]

    def _meant_by(self, name: str) -> Sequence[str]:
        if not (function := _FUNCTION.fullmatch(name)):
            return self.sets.get(name, [name])
        kind, beside, argument = function.groups()
        if kind == "feature":
            return self.having(argument)
        if beside:
            shared = (unit.nodes for unit in self._units.values() if argument in unit.nodes)
            return [node for nodes in shared for node in nodes]
        return network.below(argument, self._units)

    @cached_property
    def _units(self) -> dict[str, network.Unit]:
        """The switches, blocks and rings, also with the nodes that join one by `Topology`."""
        units = {unit.name: unit for unit in self._topology()}
        for node, record in self.nodes.items():
            for name in network.joined(record.value("topology")):
                unit = units.get(name, network.Unit(name))
                units[name] = replace(unit, nodes=(*unit.nodes, node))
        return units

    def having(self, feature: str) -> list[str]:
        """Return the nodes that have a feature."""
        lines = {line for line in set(self.nodes.values()) if feature in line.items("features")}
        return [name for name, line in self.nodes.items() if line in lines]


def _definitions(lines: Iterable[Line]) -> Iterator[Definition]:
    defaults: dict[str, Pair] = {}
    for head, *rest in lines:
        own = {_ALIASES.get(pair.name, pair.name): pair for pair in rest if pair.key}
        if head.value.upper() == "DEFAULT":
            defaults |= own
            continue
        pairs = defaults | own
        for one, other in _RIVALS:
            for mine, inherited in ((one, other), (other, one)):
                if mine in own and inherited not in own:
                    pairs.pop(inherited, None)
        yield Definition(head, pairs)
