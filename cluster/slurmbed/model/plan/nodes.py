"""Compute nodes, their made-up GPUs, and partitions."""

import hostlist

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import cloud, hardware, membership
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import NodePlan
from slurmbed.model.plan.slurm_conf import record
from slurmbed.model.spec.nodes import Hardware, NodeGroup, Partition
from slurmbed_images.files import File
from slurmbed_images.protocol import HARDWARE, SPOOL, Variable

_SHAPE = {"cpus", "procs", "boards", "sockets"}
_SHAPE |= {"socketsperboard", "corespersocket", "threadspercore"}


def add(draft: Draft) -> None:
    spec, off = draft.spec, cloud.powered_down(draft)
    shares: dict[bool, list[int]] = {False: [], True: []}
    for group, names in spec.named_groups:
        line = _add_group(draft, group, names)
        membership.declare(draft, group, names, line, off)
        has = hardware.claimed({**line, **group.conf})
        shares[group.dynamic].append(has.memory // (has.sockets * has.cores * has.threads))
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


def _add_group(draft: Draft, group: NodeGroup, names: list[str]) -> dict[str, object]:
    """Add a group's hosts, and return its line for slurm.conf."""
    line: dict[str, object] = {"NodeName": hostlist.collect_hostlist(names)}
    if not _SHAPE & {key.lower() for key in group.conf}:
        line |= {"CPUs": group.cpus, "Sockets": 1, "CoresPerSocket": group.cpus}
    line["RealMemory"] = group.memory
    if group.features:
        line["Features"] = ",".join(group.features)
    if group.gpus:
        line["Gres"] = ":".join(filter(None, ["gpu", group.gpu_type, str(group.gpus)]))

    devices = dict.fromkeys([*_add_gpus(draft, group, line["NodeName"]), *group.devices])
    found = hardware.found_on(draft.spec, group, {**line, **group.conf})
    ports = [value for key, value in group.conf.items() if key.lower() == "port"]
    port = next(filter(str.isdecimal, ports), draft.conf.get("SlurmdPort") or "6818")
    for name in names:
        host = draft.add_host(name, "node", "slurmd")
        may_differ = hardware.may_differ(draft.spec, group)
        draft.nodes[name] = NodePlan(name, name, port, may_differ)
        # A folder of its own size can be filled without filling the engine's disk.
        host.tmpfs[SPOOL] = "exec,mode=0755,size=256m"
        if not host.build.release.restarts_to_reconfigure:
            host.env[Variable.REREADS] = "1"
        if devices:
            host.env[Variable.DEVICES] = " ".join(devices)
        if found:
            host.files[HARDWARE] = File(f"{found}\n".encode())
    return line


def _add_gpus(draft: Draft, group: NodeGroup, names: object) -> list[str]:
    """Return the device files of the GPUs that the nodes have, which gres.conf then lists."""
    given = group.hardware.gpus if isinstance(group.hardware, Hardware) else None
    count = group.gpus if given is None else given
    if group.gpus or count:
        draft.conf.require("GresTypes", "gpu", because="a node group has gpus")
        line = {"NodeName": names, "Name": "gpu"}
        line |= {"Type": group.gpu_type} if group.gpu_type else {}
        files = f"/dev/nvidia[0-{count - 1}]" if count > 1 else "/dev/nvidia0"
        line |= {"File": files} if count else {"Count": 0}
        earlier = draft.conf_files.get("gres.conf", File(b"")).content
        draft.conf_files["gres.conf"] = File(earlier + f"{record(line, {})}\n".encode())
    return [f"/dev/nvidia{number}" for number in range(count)]
