"""Add a node to a running cluster, as an administrator would: edit, reconfigure, boot it."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from slurmbed.actions import trace
from slurmbed.actions.publish import state, switch
from slurmbed.actions.publish.delivery import deliver
from slurmbed.base.errors import BootError, SpecError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live import containers, logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import HOST_FOLDERS, LIB, MANIFEST
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import name_nodes
from slurmbed.model.spec.options import make_spec

_SHAPE = ("cpus", "memory", "features", "gpus", "gpu_type", "conf")


def add_node(
    deployment: Deployment, name: str | None, partitions: Sequence[str], shape: Mapping[str, Any]
) -> str:
    """Return the new node's name, once it is idle."""
    layout = grown(deployment.spec, name, partitions, shape)
    old = state.current(deployment)
    spec = old.staged.model_copy(update=layout)
    plan = make_plan(spec, deployment.plan.subnet)
    host = plan.hosts[plan.named("node")[-1]]
    if paused := [each for each, now in deployment.states().items() if now == "paused"]:
        raise SpecError(f"{paused[0]} is paused, and would not learn the node's name; resume it")
    image = containers.ensure_images(deployment.engine, spec, plan)[host.slurm]

    state.mark(deployment, nodes=True)
    deployment.everywhere([f"{LIB}/admit-host", host.name, host.address])
    switch.switch(deployment, old, spec)
    adopt(deployment, deployment.spec.model_copy(update=layout))
    containers.start_host(deployment, host, image, containers.cluster_labels(deployment))
    wait_for(f"{host.name} to register", lambda: _registered(deployment, host.name), 120)
    trace.append(deployment, "add-node", host.name)
    return host.name


def adopt(deployment: Deployment, spec: Spec) -> None:
    """Make `spec` the one that the cluster was booted from, also for whoever attaches later."""
    plan = make_plan(spec, deployment.plan.subnet)
    manifest = plan.hosts[spec.controller].files[MANIFEST]
    deliver(deployment, {spec.controller: {MANIFEST: manifest}}, deployment.running())
    deployment.spec, deployment.plan = spec, plan


def grown(
    spec: Spec, name: str | None, partitions: Sequence[str], shape: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the nodes and partitions with one more node, by default like the last."""
    if wrong := [key for key in shape if key not in _SHAPE]:
        raise SpecError(unknown("option", wrong[0], _SHAPE))
    last = spec.nodes[-1]
    if name is None:
        taken = {each for names in name_nodes(spec.nodes) for each in names}
        name = next(each for n in count(1) if (each := f"{last.prefix}{n}") not in taken)
    group = {key: getattr(last, key) for key in ("prefix", *_SHAPE)} | {**shape, "names": name}
    nodes = make_spec({"nodes": [*spec.nodes, group]}).nodes
    if name_nodes(nodes)[-1] != [name]:
        raise SpecError(f"{name!r} is not the name of one host")

    joined = [partitions] if isinstance(partitions, str) else partitions
    known = [partition.name for partition in spec.partitions] or ["debug"]
    if wrong := [each for each in joined if each not in known]:
        raise SpecError(unknown("partition", wrong[0], known))
    widened = tuple(
        each.model_copy(update={"nodes": f"{each.nodes},{name}".lstrip(",")})
        if each.name in joined and each.nodes.upper() != "ALL"
        else each
        for each in spec.partitions
    )
    return {"nodes": nodes, "partitions": widened}


def _registered(deployment: Deployment, name: str) -> NotYet | None:
    if deployment.read_shared(f"{HOST_FOLDERS}/{name}/slurmd.exit"):
        raise BootError(f"slurmd on {name} exited:\n{logs.excerpt(deployment, name, 'slurmd')}")
    (node,) = deployment.query("scontrol", "show", "node", name)["nodes"]
    states = "+".join(node["state"])
    if "INVALID_REG" in states:
        raise BootError(f"node {name} is {states}: {node['reason']}")
    waiting = not node.get("version") or "UNKNOWN" in states or "NOT_RESPONDING" in states
    return NotYet(states) if waiting else None
