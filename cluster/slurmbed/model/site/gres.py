"""Generic resources without the hardware: Slurm asks only that their device files exist."""

import re
from collections import Counter
from collections.abc import Sequence

from slurmbed.model.site import own_gres
from slurmbed.model.site.capture import OF_NODES
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Definition
from slurmbed.model.site.notes import Change
from slurmbed.model.site.ranges import expand
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import Line, added, find
from slurmbed.model.spec.nodes import DEVICE
from slurmbed.slurm_text import tres

CONF = own_gres.CONF

DETECTORS = ("full", "nvml", "nvidia", "rsmi", "oneapi", "nrt")
_MAX_DEVICES = 256


def adapt(editor: Editor, nodes: Sequence[str], *, assumed: bool) -> dict[str, list[str]]:
    """Return the device files of each node. If `assumed`, its GPUs are those of its `Gres=`."""
    folder, layout, devices = editor.site.folder, editor.site.layout, {}
    lines = [line for line in editor.site.confs.get(CONF, ()) if line]
    if assumed:
        for line in [line for line in lines if line[0].file == CONF and is_gpu(line)]:
            editor.put(line[0], None)
            lines.remove(line)
        message = "each node gets the GPUs that its Gres= lists: gres.conf is taken on trust"
        editor.changes.append(Change(CONF, None, message, "the nodes' own gres.conf"))
    for name in nodes:
        own = [line for line in lines if _applies(line, name)]
        devices[name] = _devices(own)
        detectors = [pair for line in own for pair in line if pair.name == "autodetect"]
        # A node's own line counts over the one for all nodes.
        detectors.sort(key=lambda pair: any(line[0] is pair for line in own))
        # Where a capture could read no gres.conf for the node, its Gres= is all that is known.
        unseen = not own and not folder.has(CONF) and folder.is_unseen(f"{OF_NODES}/{name}")
        if assumed or unseen or (detectors and detectors[0].value.lower() in DETECTORS):
            devices[name] += _detected(editor, name, layout.nodes[name].value("gres"), own)
    for pair in editor.settings("autodetect", conf=CONF):
        if pair.value.lower() in DETECTORS:
            why = "each node gets the GPUs that its Gres= in slurm.conf lists"
            editor.replace(pair, "off", why, "whether the real GPUs match that", inherent=True)
    if any(devices.values()):
        where = next((pair for line in lines for pair in line), None)
        unrehearsed = "drivers, and programs that use a device"
        editor.note(where, "each device is /dev/null", unrehearsed, inherent=True)
    return devices


def types(site: Site) -> list[str]:
    """Return what GresTypes lists, in lower case."""
    return site.value("grestypes").lower().split(",")


def describes(site: Site, node: str) -> bool:
    """Say whether gres.conf has any line for a node."""
    return any(_applies(line, node) for line in site.confs.get(CONF, ()) if line)


def is_gpu(line: Line) -> bool:
    return (name := find(line, "name")) is not None and name.value == "gpu"


def items(gres: str) -> list[str]:
    """Return the resources in a node's `Gres=`, as `name[:type][:count]`."""
    return re.sub(r"\(.*?\)|:no_consume\b", "", gres).split(",")


def counts(gres: str) -> Counter[str]:
    """Return the count of each `name[:type]` in a node's `Gres=`, or in a list of that form."""
    found = Counter[str]()
    for item in filter(None, items(gres)):
        name, _, last = item.rpartition(":")
        if name and (count := tres.amount("", last)) is not None:
            found[name] += count
        else:
            found[item] += 1
    return found


def has_gpus(node: Definition) -> bool:
    return any(count for _, count in _gpus(node.value("gres")))


def _gpus(gres: str) -> list[tuple[str, int]]:
    """Return the types and counts of the GPUs in a node's `Gres=`."""
    parts = ((item.partition(":"), count) for item, count in counts(gres).items())
    return [(kind, count) for (name, _, kind), count in parts if name.lower() == "gpu"]


def _applies(line: Line, node: str) -> bool:
    return line[0].name != "nodename" or node in expand(line[0].value)


def _devices(lines: list[Line]) -> list[str]:
    pairs = filter(None, (find(line, "file", "files", "multiplefiles") for line in lines))
    paths = (path for pair in pairs for path in expand(pair.value)[:_MAX_DEVICES])
    return [path for path in paths if re.fullmatch(DEVICE, path)]


def _detected(editor: Editor, node: str, gres: str, lines: list[Line]) -> list[str]:
    """Describe the GPUs that detection is expected to find, and return their files."""
    listed = [*filter(is_gpu, lines)]
    if any(find(line, "file", "files", "multiplefiles") for line in listed):
        return []
    for line in listed:
        editor.put(line[0], None)
    first = 0
    for kind, count in _gpus(gres):
        paths = [f"/dev/nvidia{index}" for index in range(first, min(first + count, _MAX_DEVICES))]
        first += count
        settings = {"NodeName": node, "Name": "gpu", "Type": kind, "File": ",".join(paths)}
        if paths:
            pairs = [added(key, value, CONF)[0] for key, value in settings.items() if value]
            editor.add(CONF, tuple(pairs))
    return [f"/dev/nvidia{index}" for index in range(min(first, _MAX_DEVICES))]
