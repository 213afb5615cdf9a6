"""Which nodes one job can have together, by topology.conf and topology.yaml."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from slurmbed.base.errors import SpecError
from slurmbed.model.site.ranges import expand
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import find

_YAML = "topology.yaml"

# A switch, block or ring: its name, the range of its nodes, and that of the switches below it.
_Unit = tuple[str, str, str]


class Islands:
    """Nodes under one top switch are an island, and so are those of one block or ring.

    Slurm may let a job span two blocks. It always lets one stay within an island.
    """

    def __init__(self, site: Site) -> None:
        self._layout = site.layout
        self._of_conf = _tops(_conf_units(site))
        # The cluster's default topology has the empty name as well.
        self._of_yaml = _yaml_tops(site.folder.read(_YAML)) if site.folder.has(_YAML) else {}

    def largest(self, partition: str, nodes: Iterable[str]) -> list[str]:
        """Return the most of these nodes that a job in a partition can have together."""
        named = self._layout.partitions[partition].value("topology")
        topologies = [tops for tops in (self._of_conf, self._of_yaml.get(named)) if tops]
        islands: dict[object, list[str]] = {}
        for node in nodes:
            # A node that no file places is alone, unless its own line places it.
            place = self._layout.nodes[node].value("topology") or (node,)
            islands.setdefault((*(tops.get(node, place) for tops in topologies),), []).append(node)
        return max(islands.values(), key=len, default=[])


def _tops(units: list[_Unit]) -> dict[str, str]:
    """Return for each node the highest unit above it."""
    parents = {child: name for name, _, children in units for child in expand(children)}
    tops: dict[str, str] = {}
    for top, nodes, _ in units:
        passed = {top}
        while (parent := parents.get(top, top)) not in passed:
            passed.add(top := parent)
        tops |= dict.fromkeys(expand(nodes), top)
    return tops


def _conf_units(site: Site) -> list[_Unit]:
    if not any(site.with_plugin(name, "topologyplugin") for name in ("tree", "block", "ring")):
        return []
    units = []
    for line in filter(None, site.confs.get("topology.conf", ())):
        nodes, children = find(line, "nodes"), find(line, "switches")
        units.append(
            (line[0].value, nodes.value if nodes else "", children.value if children else "")
        )
    return units


def _yaml_tops(content: bytes) -> dict[str, dict[str, str]]:
    found = {}
    try:
        for index, topology in enumerate(yaml.load(content, yaml.BaseLoader)):
            tops = found[topology["topology"]] = _tops(_yaml_units(topology))
            if index == 0 or topology.get("cluster_default", "").lower() == "true":
                found[""] = tops
    except (yaml.YAMLError, SpecError, AttributeError, KeyError, TypeError, RecursionError):
        # The faults of the file are for slurmctld to name.
        return {}
    return found


def _yaml_units(topology: Mapping[str, Any]) -> list[_Unit]:
    lists = {"tree": "switches", "block": "blocks", "ring": "rings", "torus3d": "toruses"}
    units = (unit for kind, key in lists.items() for unit in topology.get(kind, {}).get(key, ()))
    return [
        (unit.get("switch", str(index)), unit.get("nodes", ""), unit.get("children", ""))
        for index, unit in enumerate(units)
    ]
