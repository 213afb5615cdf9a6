"""How Slurm learns of a node: from a line in slurm.conf, or from a dynamic node's own slurmd."""

from collections.abc import Container, Mapping, Sequence

import hostlist

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft, HostDraft
from slurmbed.model.plan.slurm_conf import record
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import MAX_NODES, NodeGroup, name_nodes
from slurmbed_images.protocol import Variable


def declare(
    draft: Draft,
    group: NodeGroup,
    hosts: Sequence[HostDraft],
    line: Mapping[str, object],
    powered_down: Container[str],
) -> None:
    """Describe a group's nodes to Slurm, with the settings in `line`."""
    if group.dynamic:
        own = {key: value for key, value in group.conf.items() if value.upper() != "CLOUD"}
        for host in hosts:
            host.env[Variable.DYNAMIC] = record(line, own)
        return
    for host in hosts:
        if host.name in powered_down:
            host.env[Variable.CLOUD] = "1"
    for state in ({}, {"State": "CLOUD"}):
        if names := [host.name for host in hosts if (host.name in powered_down) == bool(state)]:
            named = {"NodeName": hostlist.collect_hostlist(names)}
            draft.conf.append(record({**named, **line, **state}, group.conf))


def listed(spec: Spec) -> int:
    """Count the nodes in slurm.conf, which must stay as it is when a dynamic node joins."""
    named = zip(spec.nodes, name_nodes(spec.nodes), strict=True)
    return sum(len(names) for group, names in named if not group.dynamic)


def make_room(draft: Draft) -> None:
    """Let dynamic nodes join, if there are any or the cluster is one of cloud nodes."""
    conf, count = draft.conf, len(draft.nodes)
    selector = conf.get("SelectType")
    able = "cons_tres" in selector if selector else draft.release.shares_nodes_by_default
    if listed(draft.spec) < count:
        if not able:
            raise SpecError("Slurm takes dynamic nodes only with SelectType=select/cons_tres")
        conf.default("MaxNodeCount", MAX_NODES)
        if (most := conf.get("MaxNodeCount") or "").isdecimal() and int(most) < count:
            raise SpecError(f"MaxNodeCount={most} leaves no room for {count} nodes")
    elif able and draft.spec.defaults and "power" in draft.spec.features:
        conf.default("MaxNodeCount", MAX_NODES)
