"""Compute nodes, their made-up GPUs, and partitions."""

import hostlist

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import cloud, hardware
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.slurm_conf import record
from slurmbed.model.spec.nodes import MAX_CONTAINERS, Hardware, NodeGroup, Partition
from slurmbed_images.files import File
from slurmbed_images.protocol import HARDWARE, SPOOL, Variable

# Nodes have a block of addresses to themselves, so that adding one moves no other host.
_FIRST_NUMBER = 64
_SHAPE = {"cpus", "procs", "boards", "sockets"}
_SHAPE |= {"socketsperboard", "corespersocket", "threadspercore"}


def add(draft: Draft) -> None:
    spec, off = draft.spec, cloud.powered_down(draft)
    shares: dict[bool, list[int]] = {False: [], True: []}
    number = _FIRST_NUMBER
    for group, names in spec.named_groups:
        line = _settings(group)
        has = hardware.claimed({**line, **group.conf})
        shares[group.dynamic].append(has.memory // (has.sockets * has.cores * has.threads))
        _add_hosts(draft, group, names, has)
        if group.dynamic:
            _let_join(draft, group, names, line)
        else:
            _list_in_conf(draft, group, names, line, off)
        # A full node keeps its address when another is removed.
        number += group.gap
        for name in names:
            if name not in draft.light:
                draft.hosts[name].number = number
                number += 1
    if not hardware.is_compared(spec):
        draft.conf.default("SlurmdParameters", "config_overrides")
    elif "config_overrides" in (draft.conf.get("SlurmdParameters") or "").lower():
        raise SpecError("with SlurmdParameters=config_overrides, Slurm ignores a node's hardware")

    if spec.defaults and not draft.conf.get("DefMemPerNode"):
        # Without a default, each job would take all of a node's memory.
        draft.conf.default("DefMemPerCPU", max(min(shares[False] or shares[True]), 1))

    partitions = spec.partitions or (Partition(name="debug"),)
    chosen = (part.default or "default" in map(str.lower, part.conf) for part in partitions)
    choose_first = not any(chosen)
    for index, partition in enumerate(partitions):
        line = {"PartitionName": partition.name, "Nodes": partition.nodes}
        if partition.default or (choose_first and index == 0):
            line["Default"] = "YES"
        draft.conf.append(record(line, partition.conf))


def make_room(draft: Draft) -> None:
    """Let dynamic nodes join, if there are any or the cluster is one of cloud nodes."""
    conf, count = draft.conf, len(draft.with_role("node"))
    selector = conf.get("SelectType")
    able = "cons_tres" in selector if selector else draft.release.shares_nodes_by_default
    room = MAX_CONTAINERS + len(draft.light)
    if draft.spec.static_count < count:
        if not able:
            raise SpecError("Slurm takes dynamic nodes only with SelectType=select/cons_tres")
        conf.default("MaxNodeCount", room)
        if (most := conf.get("MaxNodeCount") or "").isdecimal() and int(most) < count:
            raise SpecError(f"MaxNodeCount={most} leaves no room for {count} nodes")
    elif able and draft.spec.defaults and "power" in draft.spec.features:
        conf.default("MaxNodeCount", room)


def _settings(group: NodeGroup) -> dict[str, object]:
    """Return slurmbed's part of a group's line in slurm.conf, but for the names."""
    line: dict[str, object] = {}
    if not _SHAPE & {key.lower() for key in group.conf}:
        line |= {"CPUs": group.cpus, "Sockets": 1, "CoresPerSocket": group.cpus}
    line["RealMemory"] = group.memory
    if group.features:
        line["Features"] = ",".join(group.features)
    if group.gpus:
        line["Gres"] = ":".join(filter(None, ["gpu", group.gpu_type, str(group.gpus)]))
    return line


def _add_hosts(draft: Draft, group: NodeGroup, names: list[str], claims: hardware.Shape) -> None:
    devices = dict.fromkeys([*_add_gpus(draft, group, names), *group.devices])
    found = hardware.found_on(draft.spec, group, claims)
    ports = [value for key, value in group.conf.items() if key.lower() == "port"]
    port = next(filter(str.isdecimal, ports), draft.conf.get("SlurmdPort") or "6818")
    for name in names:
        host = draft.add_host(name, "node", "slurmd")
        host.port, host.may_differ = port, hardware.may_differ(draft.spec, group)
        # A folder of its own size can be filled without filling the engine's disk.
        host.tmpfs[SPOOL] = "exec,mode=0755,size=256m"
        if not host.build.release.restarts_to_reconfigure:
            host.env[Variable.REREADS] = "1"
        if devices:
            host.env[Variable.DEVICES] = " ".join(devices)
        if found:
            host.files[HARDWARE] = File(f"{' '.join(map(str, found))}\n".encode())


def _let_join(draft: Draft, group: NodeGroup, names: list[str], line: dict[str, object]) -> None:
    """Have each dynamic node's own slurmd describe it to Slurm."""
    theirs = {key: value for key, value in group.conf.items() if key.lower() != "state"}
    for name in names:
        draft.hosts[name].env[Variable.DYNAMIC] = record(line, theirs)
    founder = draft.hosts[draft.spec.controller].env
    founder[Variable.JOINING] = " ".join([*founder.get(Variable.JOINING, "").split(), *names])


def _list_in_conf(
    draft: Draft, group: NodeGroup, names: list[str], line: dict[str, object], off: set[str]
) -> None:
    """Write a line for the nodes that boot, and one for those that start `off`."""
    for name in off.intersection(names):
        draft.hosts[name].env[Variable.CLOUD] = "1"
    for state in ({}, {"State": "CLOUD"}):
        if alike := [name for name in names if (name in off) == bool(state)]:
            named = {"NodeName": hostlist.collect_hostlist(alike)}
            draft.conf.append(record({**named, **line, **state}, group.conf))


def _add_gpus(draft: Draft, group: NodeGroup, names: list[str]) -> list[str]:
    """Return the device files of the GPUs that the nodes have, which gres.conf then lists."""
    given = group.hardware.gpus if isinstance(group.hardware, Hardware) else None
    count = group.gpus if given is None else given
    if group.gpus or count:
        draft.conf.require("GresTypes", "gpu", because="a node group has gpus")
        line: dict[str, object] = {"NodeName": hostlist.collect_hostlist(names), "Name": "gpu"}
        line |= {"Type": group.gpu_type} if group.gpu_type else {}
        files = f"/dev/nvidia[0-{count - 1}]" if count > 1 else "/dev/nvidia0"
        line |= {"File": files} if count else {"Count": 0}
        earlier = draft.conf_files.get("gres.conf", File(b"")).content
        draft.conf_files["gres.conf"] = File(earlier + f"{record(line, {})}\n".encode())
    return [f"/dev/nvidia{number}" for number in range(count)]
