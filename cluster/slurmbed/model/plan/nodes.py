"""Compute nodes, their made-up GPUs, and partitions."""

import hostlist

from slurmbed.model.plan.draft import Draft, HostDraft
from slurmbed.model.plan.model import NodePlan
from slurmbed.model.plan.slurm_conf import record
from slurmbed.model.spec.nodes import NodeGroup, Partition, name_nodes
from slurmbed_images.files import File
from slurmbed_images.protocol import SPOOL, Variable

_SHAPE = {"cpus", "procs", "boards", "sockets"}
_SHAPE |= {"socketsperboard", "corespersocket", "threadspercore"}


def add(draft: Draft) -> None:
    spec = draft.spec
    for group, names in zip(spec.nodes, name_nodes(spec.nodes), strict=True):
        hosts = [draft.add_host(name, "node", "slurmd") for name in names]
        ports = [value for key, value in group.conf.items() if key.lower() == "port"]
        port = next(filter(str.isdecimal, ports), draft.conf.get("SlurmdPort") or "6818")
        for host in hosts:
            draft.nodes[host.name] = NodePlan(host.name, host.name, port)
            # A folder of its own size can be filled without filling the engine's disk.
            host.tmpfs[SPOOL] = "exec,mode=0755,size=256m"
            if not draft.build_of(host.name, host.role).release.restarts_to_reconfigure:
                host.env[Variable.REREADS] = "1"
            if group.devices:
                host.env[Variable.DEVICES] = " ".join(group.devices)
        line: dict[str, object] = {"NodeName": hostlist.collect_hostlist(names)}
        if not _SHAPE & {key.lower() for key in group.conf}:
            line |= {"CPUs": group.cpus, "Sockets": 1, "CoresPerSocket": group.cpus}
        line["RealMemory"] = group.memory
        if group.features:
            line["Features"] = ",".join(group.features)
        if group.gpus:
            line["Gres"] = _add_gpus(draft, group, hosts)
        draft.conf.append(record(line, group.conf))

    if spec.defaults and not draft.conf.get("DefMemPerNode"):
        # Without a default, each job would take all of a node's memory.
        share = min(group.memory // group.cpus for group in spec.nodes)
        draft.conf.default("DefMemPerCPU", max(share, 1))

    partitions = spec.partitions or (Partition(name="debug"),)
    choose_first = spec.defaults and not any(partition.default for partition in partitions)
    for index, partition in enumerate(partitions):
        line = {"PartitionName": partition.name, "Nodes": partition.nodes}
        if partition.default or (choose_first and index == 0):
            line["Default"] = "YES"
        draft.conf.append(record(line, partition.conf))


def _add_gpus(draft: Draft, group: NodeGroup, hosts: list[HostDraft]) -> str:
    draft.conf.require("GresTypes", "gpu", because="a node group has gpus")
    for host in hosts:
        host.env[Variable.GPUS] = str(group.gpus)
    line = {"NodeName": hostlist.collect_hostlist([host.name for host in hosts]), "Name": "gpu"}
    line |= {"Type": group.gpu_type} if group.gpu_type else {}
    line["File"] = f"/dev/nvidia[0-{group.gpus - 1}]" if group.gpus > 1 else "/dev/nvidia0"
    earlier = draft.conf_files.get("gres.conf", File(b"")).content
    draft.conf_files["gres.conf"] = File(earlier + f"{record(line, {})}\n".encode())
    return ":".join(filter(None, ["gpu", group.gpu_type, str(group.gpus)]))
