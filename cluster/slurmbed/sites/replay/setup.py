"""The files of a replay: the site's own for slurmctld, and the least that each slurmd needs."""

import re
from collections.abc import Iterator
from importlib import resources
from ipaddress import IPv4Address
from string import Template
from typing import Any

from slurmbed.model.plan import cgroup_conf
from slurmbed.model.release import Release
from slurmbed.model.site import gres, ranges
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import find
from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay.inside.carrying import STAND_INS
from slurmbed_images.protocol import CONF_DIR

_FIRST_ADDRESS = IPv4Address("127.1.0.1")
# What hwloc is to find on a node.
_SHAPE = "socket:{Sockets} core:{CoresPerSocket} pu:{ThreadsPerCore}"
_HARDWARE = (
    "cpus boards sockets socketsperboard corespersocket threadspercore realmemory tmpdisk gres "
    "corespeccount cpuspeclist"
)


def prepare(controller: SiteController, state: SiteState) -> dict[str, Any]:
    """Write the replay's files, and return the description of its nodes for `ClockedCluster`."""
    written, contained = controller.side.written, controller.site
    editor, layout = Editor(contained), contained.layout
    states = {name: node.value("state").lower() for name, node in layout.nodes.items()}
    running = [name for name in states if states[name] != "future"]
    assumed = not any(contained.confs.get(gres.CONF, ())) or _has_bare_gpus(written)
    devices = gres.adapt(editor, running, assumed=assumed)
    addresses = {name: str(_FIRST_ADDRESS + number) for number, name in enumerate(layout.nodes)}
    site = overrides.for_replay(editor.result(), written, addresses)
    nodes = {}
    for name in running:
        pairs = layout.nodes[name].pairs
        hardware = " ".join(pairs[key].raw for key in _HARDWARE.split() if key in pairs)
        line = f"NodeName={name} NodeAddr={addresses[name]} {hardware}"
        shape = _SHAPE.format_map(state.nodes[name])
        nodes[name] = {"address": addresses[name], "line": line, "shape": shape}
    plugin = cgroup_conf.idle_plugin(Release.parse(state.version))
    cgroups = {cgroup_conf.NAME: f"CgroupPlugin={plugin}\n".encode()}
    controller.lone.write(overrides.files(site) | cgroups | _policies(controller.side))
    return {
        "nodes": nodes,
        "node_conf": overrides.replay_node_conf(site),
        "in_service": [name for name in running if name not in layout.unusable],
        "devices": sorted({path for paths in devices.values() for path in paths}),
    }


def _policies(side: SiteUnderTest) -> dict[str, bytes]:
    """Return exempt.lua in the place of each of a site's policies, which lies beside it."""
    template = Template((resources.files(__package__) / "exempt.lua").read_text())
    files = {}
    for name in side.policies:
        kept = f"{CONF_DIR}/site.{name}"
        files[kept] = side.written.folder.read(name)
        files[name] = template.substitute(kept=kept, stand_ins=STAND_INS).encode()
    return files


def _has_bare_gpus(site: Site) -> bool:
    """Say whether gres.conf has GPUs, but neither their devices nor a way to detect them."""
    lines = [line for line in site.confs.get(gres.CONF, ()) if line]
    gpus = [*filter(gres.is_gpu, lines)]
    detects = any(pair.value.lower() in gres.DETECTORS for line in lines for pair in line)
    has_files = any(find(line, "file", "files", "multiplefiles") for line in gpus)
    return bool(gpus) and not detects and not has_files


def interval(site: Site) -> int:
    """Return the longest that a site's schedulers leave between their passes."""
    given = dict(re.findall(r"(\w+)=(-?\d+)", site.value("schedulerparameters").lower()))
    return max(int(given.get("sched_interval", 60)), int(given.get("bf_interval", 30)), 1)


def notes(controller: SiteController) -> Iterator[str]:
    """Yield how a replay differs from the site."""
    site, layout = controller.side.written, controller.site.layout
    if site.setting("prolog", "epilog", "prologslurmctld", "epilogslurmctld"):
        yield "prologs and epilogs are not run, and take no time"
    if site.setting("suspendprogram", "resumeprogram"):
        yield "every node is always on, so no job waits for one to be powered up"
    if _has_bare_gpus(site):
        why = "gres.conf gives its GPUs no File, for which this Slurm would drain their nodes"
        yield f"{why}. In the replay each node has the GPUs of its Gres="
    if layout.takes_dynamic_nodes:
        yield "only the nodes that slurm.conf names run, and no dynamic one"
    if layout.unusable:
        yield f"slurm.conf keeps these nodes out of service: {ranges.brief(layout.unusable)}"
    for key, what in (("burstbuffertype", "burst buffers"), ("nodefeaturesplugins", "reboots")):
        if pair := site.setting(key):
            yield f"{pair.key} is left out, so no job waits for {what}"
    yield from dict.fromkeys(controller.left_out)
