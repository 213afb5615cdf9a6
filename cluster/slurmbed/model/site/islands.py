"""Which nodes one job can have together, by topology.conf and topology.yaml."""

from collections.abc import Iterable

from slurmbed.model.site import network
from slurmbed.model.site.reader import Site


class Islands:
    """Nodes under one top switch are an island, and so are those of one block or ring.

    Slurm may let a job span two blocks. It always lets one stay within an island.
    """

    def __init__(self, site: Site) -> None:
        self._layout = site.layout
        self._of_conf: dict[str, str] = {}
        if any(site.with_plugin(name, "topologyplugin") for name in ("tree", "block", "ring")):
            self._of_conf = _tops([*network.of_conf(site.confs.get(network.CONF, ()))])
        self._of_yaml: dict[str, dict[str, str]] = {}
        if site.folder.has(network.YAML):
            topologies = network.of_yaml(site.folder.read(network.YAML))
            self._of_yaml = {name: _tops(units) for name, units in topologies.items()}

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


def _tops(units: list[network.Unit]) -> dict[str, str]:
    """Return for each node the highest unit above it."""
    parents = {child: unit.name for unit in units for child in unit.children}
    tops: dict[str, str] = {}
    for unit in units:
        top, passed = unit.name, {unit.name}
        while (parent := parents.get(top, top)) not in passed:
            passed.add(top := parent)
        tops |= dict.fromkeys(unit.nodes, top)
    return tops
