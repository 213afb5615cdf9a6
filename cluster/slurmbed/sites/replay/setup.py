"""The files of a replay: the site's own for slurmctld, and the least that each slurmd needs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from typing import Any

from slurmbed.model.plan import cgroup_conf
from slurmbed.model.release import Release
from slurmbed.model.site import gres, ranges, syntax
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.scaling import ADDRESSES
from slurmbed.model.site.syntax import Line, added
from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.overrides import with_settings
from slurmbed.sites.controller.state import SlurmState
from slurmbed.slurm_text.records import Fields

_FIRST_ADDRESS = IPv4Address("127.1.0.1")
# For slurmctld and each slurmd. Waits for an answer are in real time, which must never run out.
_SHARED = {
    "SlurmdPort": "6818",
    "MessageTimeout": "900",
    "TCPTimeout": "900",
    "SlurmdParameters": "config_overrides",
    "DebugFlags": "NO_CONF_HASH",
    "ProctrackType": "proctrack/pgid",
    "TaskPlugin": "task/none",
    "JobAcctGatherType": "jobacct_gather/none",
    "PlugStackConfig": f"{overrides.STATE}/no-plugstack.conf",
    "MpiDefault": "none",
    # No slurmd knows of another, so none may pass a message on.
    "TreeWidth": "65533",
}
_OF_CONTROLLER = {
    "SlurmdTimeout": "0",
    "ReturnToService": "0",
    "JobCompType": "jobcomp/filetxt",
    "JobCompLoc": f"{overrides.STATE}/ended",
}
_OF_NODES = {
    # With an epilog, each node reports a job's end in the same way. With no plugin, none is run.
    "Epilog": "/bin/true",
    "PrEpPlugins": '""',
    # Nodes keep the machine's time, for which a credential from the replay's is years old.
    "AuthInfo": "cred_expire=2147483647",
    "SlurmdDebug": "error",
}
_SCRIPTS = "prolog epilog prologslurmctld epilogslurmctld"
_GONE = (
    f"{_SCRIPTS} prologflags taskprolog taskepilog taskpluginparam prepplugins inactivelimit "
    "slurmschedlogfile slurmschedloglevel acctgathernodefreq jobacctgatherparams routeplugin "
    "jobcontainertype namespacetype burstbuffertype allocnodes requeueexit requeueexithold "
    "federationparameters communicationparameters launchparameters"
)
# What depends on how busy the controller is, or has nodes pass messages on.
_WITHOUT = {
    "SchedulerParameters": ("max_rpc_cnt", "bf_yield_rpc_cnt"),
    "SlurmctldParameters": ("rl_", "enable_rpc_queue", "enable_stepmgr", "cloud_", "conmgr_"),
    "TopologyParam": ("route",),
}
# Requests come one at a time, and each idle thread slows the clock.
_THREADS = "conmgr_threads=2"
_FROM_SITE = ("clustername", "selecttype", "selecttypeparameters", "grestypes", "slurmuser")
_HARDWARE = (
    "cpus boards sockets socketsperboard corespersocket threadspercore realmemory tmpdisk gres "
    "corespeccount cpuspeclist"
)


@dataclass(frozen=True)
class Setup:
    """`order` is this module's part of what the bench is told."""

    files: Mapping[str, bytes]
    order: Mapping[str, Any]
    notes: tuple[str, ...]


def make(written: Site, contained: Site, reading: SlurmState) -> Setup:
    """`contained` is the `written` site as it runs in a container, and Slurm has read that."""
    editor, layout = Editor(contained), Layout(contained)
    running = [name for name, e in layout.nodes.items() if e.value("state").lower() != "future"]
    assumed = not any(contained.confs.get(gres.CONF, ()))
    devices = gres.adapt(editor, layout, running, assumed=assumed)
    addresses = {name: str(_FIRST_ADDRESS + number) for number, name in enumerate(layout.nodes)}
    site = _for_controller(written, overrides.alone(editor.result()), addresses)
    kept = [pair.raw for name in (*_FROM_SITE, "slurmctldhost") if (pair := site.setting(name))]
    ours = [f"{key}={value}" for key, value in {**_SHARED, **_OF_NODES}.items()]
    nodes = {}
    for name in running:
        pairs = layout.nodes[name].pairs
        hardware = " ".join(pairs[key].raw for key in _HARDWARE.split() if key in pairs)
        line = f"NodeName={name} NodeAddr={addresses[name]} {hardware}"
        nodes[name] = {
            "address": addresses[name],
            "line": line,
            "shape": _shape(reading.nodes[name]),
        }
    order = {
        "nodes": nodes,
        "node_conf": "\n".join([*kept, *ours, ""]),
        "in_service": [name for name in running if name not in layout.unusable],
        "devices": sorted({path for paths in devices.values() for path in paths}),
        "suspends": "GANG" in reading.settings.get("PreemptMode", "").upper(),
    }
    plugin = cgroup_conf.idle_plugin(Release.parse(reading.version))
    files = overrides.files(site) | {cgroup_conf.NAME: f"CgroupPlugin={plugin}\n".encode()}
    return Setup(files, order, (*_notes(written, layout),))


def interval(site: Site) -> int:
    """Return the longest that a site's schedulers leave between their passes."""
    given = dict(re.findall(r"(\w+)=(-?\d+)", site.value("schedulerparameters").lower()))
    return max(int(given.get("sched_interval", 60)), int(given.get("bf_interval", 30)), 1)


def _for_controller(written: Site, site: Site, addresses: Mapping[str, str]) -> Site:
    ours = _SHARED | _OF_CONTROLLER
    ours |= {key: overrides.pruned(site, key.lower(), items) for key, items in _WITHOUT.items()}
    ours["SlurmctldParameters"] = f"{ours['SlurmctldParameters']},{_THREADS}".lstrip(",")
    # A requeued job waits for this long.
    ours["AuthInfo"] = "".join(re.findall(r"(?i)cred_expire=\d+", written.value("authinfo"))[:1])
    if site.has_accounting:
        ours["AccountingStorageEnforce"] = overrides.pruned(
            site, "accountingstorageenforce", ("none",), "nojobs"
        )
    gone = [*_GONE.split(), *map(str.lower, ours)]
    site = with_settings(site, MAIN, {key: each for key, each in ours.items() if each}, gone)
    lines = (_at(line, addresses) for line in site.confs[MAIN] if line)
    return replace(site, confs={**site.confs, MAIN: tuple(lines)})


def _at(line: Line, addresses: Mapping[str, str]) -> Line:
    """Give a line's nodes their addresses. Those in the cloud are always on."""
    if line[0].name != "nodename":
        return line
    cloud = (state := syntax.find(line, "state")) and state.value.lower() == "cloud"
    gone = (*ADDRESSES, "port", *["state"] * bool(cloud))
    kept = [pair for pair in line if pair.name not in gone]
    if line[0].value.upper() != "DEFAULT":
        kept += added("NodeAddr", ",".join(addresses[e] for e in ranges.expand(line[0].value)))
    return (*kept,)


def _shape(node: Fields) -> str:
    sockets, cores, threads = (node[e] for e in ("Sockets", "CoresPerSocket", "ThreadsPerCore"))
    return f"socket:{sockets} core:{cores} pu:{threads}"


def _notes(site: Site, layout: Layout) -> Iterator[str]:
    if site.setting(*_SCRIPTS.split()):
        yield "prologs and epilogs are not run, and take no time"
    if site.setting("suspendprogram", "resumeprogram"):
        yield "every node is always on, so no job waits for one to be powered up"
    if layout.takes_dynamic_nodes:
        yield "only the nodes that slurm.conf names run, and no dynamic one"
    if layout.unusable:
        yield f"slurm.conf keeps these nodes out of service: {ranges.brief(layout.unusable)}"
    if any(each.items("allowgroups") for each in layout.partitions.values()):
        yield "every user is in every group that AllowGroups names"
    for key, what in (("burstbuffertype", "burst buffers"), ("nodefeaturesplugins", "reboots")):
        if pair := site.setting(key):
            yield f"{pair.key} is left out, so no job waits for {what}"
