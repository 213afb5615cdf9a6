"""Cut topology.conf down to the switches and blocks that have a running node."""

from collections.abc import Collection

from slurmbed.model.site import network, ranges
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.network import CONF
from slurmbed.model.site.syntax import Line, Pair, added, find


def adapt(editor: Editor, nodes: Collection[str]) -> None:
    lines = [line for line in editor.site.confs.get(CONF, ()) if find(line, "nodes", "switches")]
    running = {*nodes}
    leaves = {line[0].value for line in lines if _kept(find(line, "nodes"), running)}
    records = {editor.site.layout.nodes[name] for name in nodes}
    leaves.update(unit for record in records for unit in network.joined(record.value("topology")))
    if not leaves:
        return
    live = _with_ancestors(leaves, lines)
    cut = []
    for line in lines:
        if line[0].value not in live:
            editor.put(line[0], None)
            cut.append(line[0])
        for pair, names in ((find(line, "nodes"), running), (find(line, "switches"), live)):
            if pair and len(kept := _kept(pair, names)) < len(ranges.expand(pair.value)):
                editor.put(pair, pair.with_value(ranges.collect(kept)) if kept else None)
                cut.append(pair)
    if any(line[0].name == "blockname" for line in lines):
        sizes = editor.settings("blocksizes", conf=CONF)
        for pair in sizes:
            why = "Slurm refuses a block with fewer nodes"
            editor.replace(pair, "1", why, "planning by blocks")
        if not sizes:
            editor.add(CONF, added("BlockSizes", "1", CONF))
    if cut:
        message = f"only the running nodes, and {ranges.brief(live)} above them, are kept"
        editor.note(cut[0], message, "placement across the whole network")


def _kept(pair: Pair | None, names: Collection[str]) -> list[str]:
    return [name for name in ranges.expand(pair.value) if name in names] if pair else []


def _with_ancestors(leaves: set[str], lines: list[Line]) -> set[str]:
    live = set(leaves)
    while above := {line[0].value for line in lines if _kept(find(line, "switches"), live)} - live:
        live |= above
    return live
