"""Add a node to a running cluster, as an administrator would: edit, reconfigure, boot it.

A dynamic node joins by itself, and can be removed again.
"""

from collections.abc import Mapping, Sequence
from itertools import count, groupby
from typing import Any

from slurmbed.actions import trace
from slurmbed.actions.faults import ledger
from slurmbed.actions.node import BUSY
from slurmbed.actions.publish import edits, state, switch
from slurmbed.actions.publish.delivery import deliver
from slurmbed.base.errors import BootError, SpecError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live import creation, logs, mounts
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import cloud
from slurmbed.model.plan.make import replan
from slurmbed.model.plan.model import Plan
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import NodeGroup, name_nodes
from slurmbed.model.spec.options import make_spec
from slurmbed_images.protocol import Script, daemon_file

SHAPE = ("cpus", "memory", "features", "gpus", "gpu_type", "conf", "dynamic")


def add_node(
    deployment: Deployment, name: str | None, partitions: Sequence[str], shape: Mapping[str, Any]
) -> str:
    """Return the new node's name, once it is idle or, as a cloud node, powered down."""
    containers = deployment.containers
    with deployment.lock:
        layout = grown(deployment.plan.spec, name, partitions, shape)
        plan = replan(deployment.plan, deployment.plan.spec.model_copy(update=layout))
        old = state.current(deployment)
        staged = replan(plan, spec := old.staged.spec.model_copy(update=layout))
        *_, name = plan.nodes
        host = staged.hosts[name]
        if paused := [other for other, now in containers.states().items() if now == "paused"]:
            raise SpecError(
                f"{paused[0]} is paused, and would not learn the node's name; resume it"
            )
        for engine in containers.silent:
            raise containers.fleet.silence(engine)
        image = creation.image_for(containers, plan, host.slurm)
        mounts.check_hosts(spec, deployment.shell.everywhere, {spec.controller: host.files})

        state.mark(deployment, nodes=True)
        admit = [Script.ADMIT_HOST, host.name, containers.network.address(host)]
        deployment.shell.everywhere(admit, deployment.plan.machines)
        if host.engine and not containers.up(host.engine):
            deployment.shell.at_volume(host.engine, admit)
        _edit(deployment, old, staged)
        adopt(deployment, plan)
        creation.create(containers, host, image)
        if not cloud.starts_off(host):
            wait_for(f"{name} to register", lambda: _registered(deployment, host.name), 120)
        trace.append(deployment, "add-node", host.name)
    return name


def remove_node(deployment: Deployment, name: str) -> None:
    with deployment.lock:
        layout = {"nodes": shrunk(deployment.plan.spec, name)}
        old = state.current(deployment)
        for fault in ledger.read(deployment):
            if name in (*fault.hosts, getattr(fault, "peer", None)) and fault.kind != "power":
                raise SpecError(f"heal {name} before it is removed: {fault}")
        # The user may have deleted it with scontrol.
        if node := deployment.slurm.nodes().get(name):
            if node.flags & BUSY:
                raise SpecError(f"{name} has a job, so Slurm would not delete it")
            deployment.slurm.do("scontrol", "delete", f"NodeName={name}")
        state.mark(deployment, nodes=True)
        deployment.uninstall(name)
        plan = replan(deployment.plan, deployment.plan.spec.model_copy(update=layout))
        adopt(deployment, plan)
        switched = deployment.volume.record().get("power", {})
        deployment.volume.note(power={other: on for other, on in switched.items() if other != name})
        _edit(deployment, old, replan(plan, old.staged.spec.model_copy(update=layout)))
        trace.append(deployment, "remove-node", name, message="left the cluster")


def _edit(deployment: Deployment, old: state.State, plan: Plan) -> None:
    """Put the files for other nodes in force. A dynamic node without GPUs is in none of them."""
    if any(edits.difference(old.live, plan).values()):
        switch.switch(deployment, old, plan)


def adopt(deployment: Deployment, plan: Plan) -> None:
    """Make `plan` the one that the cluster was booted from, also for whoever attaches later."""
    containers = deployment.containers
    files = containers.network.founding_files(plan)
    deliver(deployment, {plan.spec.controller: {**files}})
    for engine in containers.fleet.numbers[1:]:
        for path, file in containers.network.hosts_file(plan).items():
            deployment.volume.write(path, file, engine)
    containers.plan = plan


def grown(
    spec: Spec, name: str | None, partitions: Sequence[str], shape: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the nodes and partitions with one more node, by default like the last."""
    if wrong := [key for key in shape if key not in SHAPE]:
        raise SpecError(unknown("option", wrong[0], SHAPE))
    last = spec.nodes[-1]
    if name is None:
        taken = set(spec.node_names)
        name = next(free for n in count(1) if (free := f"{last.prefix}{n}") not in taken)
    group = {key: getattr(last, key) for key in ("prefix", *SHAPE)}
    group |= {"dynamic": False, **shape, "names": name, "light": False}
    nodes = make_spec({"nodes": [*spec.nodes, group]}).nodes
    if name_nodes(nodes)[-1] != [name]:
        raise SpecError(f"{name!r} is not the name of one host")

    joined = [partitions] if isinstance(partitions, str) else partitions
    known = [partition.name for partition in spec.partitions] or ["debug"]
    if wrong := [partition for partition in joined if partition not in known]:
        raise SpecError(unknown("partition", wrong[0], known))
    if joined and nodes[-1].dynamic:
        raise SpecError(
            "slurm.conf cannot name a dynamic node. It joins the partitions that have Nodes=ALL, "
            "or a NodeSet with one of its features"
        )
    widened = tuple(
        partition.model_copy(update={"nodes": f"{partition.nodes},{name}".lstrip(",")})
        if partition.name in joined and partition.nodes.upper() != "ALL"
        else partition
        for partition in spec.partitions
    )
    return {"nodes": nodes, "partitions": widened}


def shrunk(spec: Spec, name: str) -> tuple[NodeGroup, ...]:
    """Return the groups without a dynamic node. The others keep their names and addresses."""
    if name not in spec.node_names:
        raise SpecError(unknown("node", name, spec.node_names))
    groups, gap = [], 0
    for group, names in spec.named_groups:
        if name in names and not group.dynamic:
            raise SpecError(f"{name} is in slurm.conf; only a dynamic node can be removed")
        gap += group.gap
        for is_removed, run in groupby(names, lambda other: other == name):
            if is_removed:
                gap += 1
            else:
                kept = {"names": ",".join(run), "count": 1, "gap": gap}
                groups.append(group.model_copy(update=kept))
                gap = 0
    if not groups:
        raise SpecError(f"{name} is the cluster's last node")
    return tuple(groups)


def _registered(deployment: Deployment, name: str) -> NotYet | None:
    if deployment.volume.read(daemon_file(name, "slurmd", "exit")):
        lines = logs.excerpt(deployment.volume, name, "slurmd")
        raise BootError(f"slurmd on {name} exited:\n{lines}")
    if not (node := deployment.slurm.nodes().get(name)):
        return NotYet("Slurm has no such node")
    if "INVALID_REG" in node.flags:
        raise BootError(f"node {node}: {node.reason}")
    return None if node.registered else NotYet(node.state)
