"""Read the switches, blocks and rings of topology.conf and topology.yaml."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from slurmbed.base.errors import SpecError
from slurmbed.model.site.ranges import expand
from slurmbed.model.site.syntax import Line, find

CONF, YAML = "topology.conf", "topology.yaml"

# In topology.yaml: a plugin, its list of units, and the key of a unit's name.
_KINDS = (
    ("tree", "switches", "switch"),
    ("block", "blocks", "block"),
    ("ring", "rings", "ring"),
    ("torus3d", "toruses", "name"),
)
_MALFORMED = (
    yaml.YAMLError,
    SpecError,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
    RecursionError,
)


@dataclass(frozen=True)
class Unit:
    """A switch, a block or a ring, with its own nodes and the switches below it."""

    name: str
    nodes: Sequence[str] = ()
    children: Sequence[str] = ()


def of_conf(lines: Iterable[Line]) -> Iterator[Unit]:
    for line in lines:
        if line and line[0].name in ("switchname", "blockname", "ringname"):
            nodes, children = (find(line, key) for key in ("nodes", "switches"))
            yield Unit(line[0].value, *(expand(p.value) if p else () for p in (nodes, children)))


def of_yaml(content: bytes) -> dict[str, list[Unit]]:
    """Return each topology's units by its name. The default has the empty name as well.

    A malformed file has none: its faults are for slurmctld to name.
    """
    try:
        topologies = yaml.load(content, yaml.BaseLoader)
        default = max(topologies, key=lambda one: one.get("cluster_default", "").lower() == "true")
        return {one["topology"]: _units(one) for one in topologies} | {"": _units(default)}
    except _MALFORMED:
        return {}


def _units(topology: Mapping[str, Any]) -> list[Unit]:
    return [
        Unit(unit[key], listed(unit.get("nodes", "")), listed(unit.get("children", "")))
        for plugin, units, key in _KINDS
        for unit in topology.get(plugin, {}).get(units, ())
    ]


def listed(value: Any) -> tuple[str, ...]:
    """Return the names in a YAML file's range, or list of ranges."""
    return expand(value if isinstance(value, str) else ",".join(value))


def joined(topology: str) -> list[str]:
    """Return the units in a node's `Topology=NAME:UNIT[:UNIT...],...`."""
    return [unit for item in topology.split(",") for unit in item.split(":")[1:]]


def below(name: str, units: Mapping[str, Unit]) -> list[str]:
    """Return the nodes of a unit and of all that is below it."""
    found = [name]
    for parent in found:
        children = units[parent].children if parent in units else ()
        found += [child for child in children if child not in found]
    return [node for unit in found if unit in units for node in units[unit].nodes]
