"""Cut a site's slurm.conf down to the chosen nodes, as options of a cluster."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from slurmbed.model.site import hosts, ranges
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Definition, Layout
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import Pair, added
from slurmbed.slurm_text.states import CONFIGURED_OUT

ADDRESSES = ("nodeaddr", "nodehostname", "bcastaddr")
RECORDS = ("nodename", "partitionname", "nodeset", "downnodes", "frontendname", "poweraction")

_REPEATED = ("prolog", "epilog", "prologslurmctld", "epilogslurmctld")
_CPUS = ("cpus", "boards", "sockets", "socketsperboard", "corespersocket", "threadspercore")
_HELD_BACK = ("cloud", *CONFIGURED_OUT)
_TIMERS = {"bf_interval": "1", "sched_interval": "1", "batch_sched_delay": "0"}


def adapt(editor: Editor, nodes: Sequence[str], power: bool) -> None:
    """Edit what depends on the number of nodes, and the timers that would make each job wait."""
    layout = editor.site.layout
    _note_sample(editor, layout, nodes)
    in_use = {pair for name in nodes for pair in layout.nodes[name].pairs.values()}
    for pair in editor.settings(*ADDRESSES, "port"):
        if pair in in_use:
            editor.drop(pair, "the model has its own addresses", "that address", inherent=True)
    nodes_own = {pair for line in editor.site.lines("nodename") for pair in line}
    for pair in editor.settings("suspendtime"):
        if not power and (pair in in_use or pair not in nodes_own):
            editor.drop(pair, "the model's nodes are always on", "power saving")
    for pair in editor.settings("suspendexcnodes", "suspendexcparts", "downnodes"):
        if not power or pair.name == "downnodes":
            editor.drop(pair, "it names nodes that may not run")
        elif pair.name == "suspendexcnodes":
            _spare(editor, layout, nodes, pair)
    for pair in editor.settings("state"):
        state = pair.value.lower()
        if pair in in_use and state in _HELD_BACK and not (power and state == "cloud"):
            editor.replace(pair, "UNKNOWN", "the node runs like any other", "starting it")
    for name, partition in layout.partitions.items():
        count = len({*layout.members[name]} & {*nodes})
        if 0 < count < partition.number("minnodes", 0) <= len(layout.members[name]):
            editor.replace(partition.pairs["minnodes"], "1", "fewer nodes run", "that limit")
    _hasten(editor)
    message = "nodes have the hardware that slurm.conf gives them"
    editor.note(None, message, "the real hardware", inherent=True)
    if "enable_configless" not in editor.site.value("slurmctldparameters").lower():
        message = "enable_configless is added: it carries the files to the hosts"
        where = editor.site.setting("slurmctldparameters")
        editor.note(where, message, "how the site copies them", inherent=True)


def _spare(editor: Editor, layout: Layout, nodes: Sequence[str], pair: Pair) -> None:
    """Leave only the nodes that run in SuspendExcNodes. A list there may end in `:COUNT`."""
    kept = []
    for names, count in re.findall(r"([^:]+)(:\d+)?,?", pair.value):
        if running := {*layout.resolve(names)} & {*nodes}:
            kept.append(ranges.collect(running) + count)
    if kept:
        editor.replace(pair, ",".join(kept), "only these nodes run")
    else:
        editor.drop(pair, "it names no node that runs")


def options(site: Site, nodes: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Return a cluster's `nodes`, `partitions` and `conf`, given each running node's devices."""
    layout = site.layout
    groups: dict[tuple[Definition, tuple[str, ...]], list[str]] = {}
    for name in nodes:
        groups.setdefault((layout.nodes[name], (*nodes[name],)), []).append(name)

    def running(names: Sequence[str]) -> str:
        return ranges.collect({*names} & {*nodes})

    no_default = {} if layout.default_partition else {"Default": "NO"}
    partitions = [
        {
            "name": name,
            "nodes": running(layout.members[name]),
            "default": name == layout.default_partition,
            "conf": _table(record, "nodes", "default") | no_default,
        }
        for name, record in layout.partitions.items()
    ]
    conf = {}
    for name, pairs in general_settings(site).items():
        if name not in hosts.KEYS:
            counted = pairs if name in _REPEATED else pairs[-1:]
            conf[counted[0].key] = [pair.value for pair in counted]
    sets = {name: running(members) for name, members in layout.sets.items()}
    if lines := [f"{name} Nodes={members}" for name, members in sets.items() if members]:
        conf["NodeSet"] = lines
    return {
        "nodes": [_group(*shape, names) for shape, names in groups.items()],
        "partitions": partitions,
        "conf": conf,
    }


def general_settings(site: Site) -> dict[str, list[Pair]]:
    """Return by lower-case key the settings that define no node, partition or the like."""
    names = (name for name in site.by_key if name and name not in RECORDS)
    return {name: [line[0] for line in site.lines(name)] for name in names}


def _group(record: Definition, devices: Sequence[str], names: list[str]) -> dict[str, Any]:
    # Slurm's own defaults, in place of those of a node group.
    conf = {} if any(name in record.pairs for name in _CPUS) else {"CPUs": "1"}
    conf |= {} if "realmemory" in record.pairs else {"RealMemory": "1"}
    return {
        "names": ranges.collect(names),
        "devices": devices,
        "conf": conf | _table(record, *ADDRESSES, "port"),
    }


def _table(record: Definition, *without: str) -> dict[str, str]:
    return {pair.key: pair.value for name, pair in record.pairs.items() if name not in without}


def _note_sample(editor: Editor, layout: Layout, nodes: Sequence[str]) -> None:
    if len(nodes) < len(layout.nodes):
        message = f"{len(nodes)} of {len(layout.nodes)} nodes run: {ranges.collect(nodes)}"
        first = next(iter(layout.nodes.values())).head
        others = {*layout.in_service} - {*nodes}
        unrehearsed = "jobs on the others, and behaviour at full size" if others else ""
        editor.note(first, message, unrehearsed)


def _hasten(editor: Editor) -> None:
    """Shorten the scheduler's timers."""
    given = editor.site.items("schedulerparameters")
    # -1 turns a scheduler off, which is policy.
    off = {item.partition("=")[0].lower() for item in given if item.endswith("=-1")}
    timers = {name: value for name, value in _TIMERS.items() if name not in off}
    kept = [item for item in given if item.partition("=")[0].lower() not in timers]
    ours = [f"{name}={value}" for name, value in timers.items()]
    editor.add(MAIN, added("SchedulerParameters", ",".join([*kept, *ours])))
    message = f"SchedulerParameters gets {','.join(ours)}: no job waits for a timer"
    where = editor.site.setting("schedulerparameters")
    editor.note(where, message, "how soon jobs start", inherent=True)
