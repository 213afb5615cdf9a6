"""How Slurm learns of a node: from a line in slurm.conf, or from a dynamic node's own slurmd."""

from collections.abc import Container, Mapping, Sequence

import hostlist

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.slurm_conf import record
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import MAX_CONTAINERS, NodeGroup
from slurmbed_images.protocol import Variable


def declare(
    draft: Draft,
    group: NodeGroup,
    names: Sequence[str],
    line: Mapping[str, object],
    powered_down: Container[str],
) -> None:
    """Describe a group's nodes to Slurm, with the settings in `line`."""
    hosts = [draft.hosts[name] for name in names]
    if group.dynamic:
        ours = {key: value for key, value in line.items() if key != "NodeName"}
        theirs = {key: value for key, value in group.conf.items() if key.lower() != "state"}
        for host in hosts:
            host.env[Variable.DYNAMIC] = record(ours, theirs)
        founder = draft.hosts[draft.spec.controller].env
        founder[Variable.JOINING] = " ".join([*founder.get(Variable.JOINING, "").split(), *names])
        return
    for host in hosts:
        if host.name in powered_down:
            host.env[Variable.CLOUD] = "1"
    for state in ({}, {"State": "CLOUD"}):
        if alike := [name for name in names if (name in powered_down) == bool(state)]:
            named = {"NodeName": hostlist.collect_hostlist(alike)}
            draft.conf.append(record({**line, **named, **state}, group.conf))


def number_full_nodes(draft: Draft, first: int) -> None:
    """Give each full node the number of its address, which stays when another is removed."""
    for group, names in draft.spec.named_groups:
        full = [draft.hosts[name] for name in names if name not in draft.light]
        for number, host in enumerate(full, first + group.gap):
            host.number = number
        first += group.gap + len(full)


def listed(spec: Spec) -> int:
    """Count the nodes in slurm.conf, which must stay as it is when a dynamic node joins."""
    return sum(len(names) for group, names in spec.named_groups if not group.dynamic)


def make_room(draft: Draft) -> None:
    """Let dynamic nodes join, if there are any or the cluster is one of cloud nodes."""
    conf, count = draft.conf, len(draft.nodes)
    selector = conf.get("SelectType")
    able = "cons_tres" in selector if selector else draft.release.shares_nodes_by_default
    room = MAX_CONTAINERS + len(draft.light)
    if listed(draft.spec) < count:
        if not able:
            raise SpecError("Slurm takes dynamic nodes only with SelectType=select/cons_tres")
        conf.default("MaxNodeCount", room)
        if (most := conf.get("MaxNodeCount") or "").isdecimal() and int(most) < count:
            raise SpecError(f"MaxNodeCount={most} leaves no room for {count} nodes")
    elif able and draft.spec.defaults and "power" in draft.spec.features:
        conf.default("MaxNodeCount", room)
