"""Light nodes: hosts without a container of their own, which live together in a carrier."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import HostPlan
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import MAX_CONTAINERS
from slurmbed_images.protocol import SPOOL, Variable

# A carrier has the first address of a block, and its nodes the others. Larger ones would boot
# sooner, but proctrack/linuxproc reads all of a container's /proc for each task.
BLOCK, _FIRST_BLOCK = 64, 512
# Each node's slurmd finds its own folder and pid file by its name.
OWN_SPOOL = f"{SPOOL}/%n"
FULL = "For a node with a container of its own, put it in a node group with light=False"


def nodes(spec: Spec) -> set[str]:
    """Return the names of the light nodes."""
    groups = spec.named_groups
    # Those that are added later have chosen, so that they change nothing for the others.
    undecided = sum(len(names) for group, names in groups if group.light is None)
    default = undecided > MAX_CONTAINERS if spec.light is None else spec.light
    return {
        name
        for group, names in groups
        if (default and not group.dynamic if group.light is None else group.light)
        for name in names
    }


def add(draft: Draft) -> None:
    """Share the light nodes out. This comes last, as a carrier's nodes must be alike."""
    alike: dict[Hashable, list[HostPlan]] = defaultdict(list)
    for host in draft.with_role("node"):
        if host.name in draft.light:
            if folder := draft.conf.get("TmpFS"):
                host.env[Variable.TMPFS] = folder
            own = (host.daemons, host.env.items(), host.files.items(), host.binds)
            alike[host.engine, host.slurm, *map(tuple, own)].append(host)
    for hosts in alike.values():
        for first in range(0, len(hosts), BLOCK - 1):
            _carry(draft, hosts[first : first + BLOCK - 1])
    full = len(draft.with_role("node")) - len(draft.light)
    if full + len(draft.carriers) > MAX_CONTAINERS:
        needed = f"{full} full nodes and {len(draft.carriers)} carriers of light ones"
        raise SpecError(
            f"a cluster's nodes can have {MAX_CONTAINERS} containers, not {needed}"
            if draft.carriers
            else f"a cluster has at most {MAX_CONTAINERS} full nodes, not {full}; "
            "with light=True, many share a container"
        )


def _carry(draft: Draft, hosts: list[HostPlan]) -> None:
    """Add a carrier for nodes that are alike, and move them into it."""
    name = f"slurmbed-carrier{len(draft.carriers) + 1}"
    if name in draft.hosts:
        raise SpecError(f"no host can be named {name!r} in a cluster with light nodes")
    draft.carriers[name] = carrier = replace(
        hosts[0],
        name=name,
        role="carrier",
        number=_FIRST_BLOCK + len(draft.carriers) * BLOCK,
        env={**hosts[0].env, Variable.MOUNTS: "roots"},
        tmpfs={SPOOL: "exec,mode=0755,size=4g"},
        carries=tuple(host.name for host in hosts),
    )
    for number, host in enumerate(hosts, carrier.number + 1):
        host.number, host.carrier = number, name
        host.daemons = [daemon for daemon in carrier.daemons if daemon != "munged"]


def require_full(host: HostPlan, what: str) -> None:
    """Refuse to do to a light node what would hit all in its carrier."""
    if host.carrier:
        raise SpecError(f"{host.name} is a light node, which shares {what} with others. {FULL}")
