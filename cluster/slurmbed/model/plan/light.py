"""Light nodes: hosts without a container of their own, which live together in a carrier."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft, HostDraft
from slurmbed.model.plan.model import HostPlan
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import MAX_CONTAINERS, name_nodes
from slurmbed_images.protocol import SPOOL, Variable

# A carrier has the first address of a block, and its nodes the others. Larger ones would boot
# sooner, but proctrack/linuxproc reads all of a container's /proc for each task.
BLOCK, _FIRST_BLOCK = 64, 512
# Each node's slurmd finds its own folder and pid file by its name.
OWN_SPOOL = f"{SPOOL}/%n"
FULL = "For a node with a container of its own, put it in a node group with light=False"


def nodes(spec: Spec) -> set[str]:
    """Return the names of the light nodes."""
    groups = list(zip(spec.nodes, name_nodes(spec.nodes), strict=True))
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
    alike: dict[Hashable, list[HostDraft]] = defaultdict(list)
    for host in draft.with_role("node"):
        if host.name in draft.light:
            if folder := draft.conf.get("TmpFS"):
                host.env[Variable.TMPFS] = folder
            own = (host.daemons, host.env.items(), host.files.items(), host.binds)
            alike[draft.engine_of(host), draft.source_of(host), *map(tuple, own)].append(host)
    for hosts in alike.values():
        for first in range(0, len(hosts), BLOCK - 1):
            name = f"slurmbed-carrier{len(draft.carriers) + 1}"
            if name in draft.hosts:
                raise SpecError(f"no host can be named {name!r} in a cluster with light nodes")
            draft.carriers[name] = hosts[first : first + BLOCK - 1]
    full = len(draft.nodes) - len(draft.light)
    if full + len(draft.carriers) > MAX_CONTAINERS:
        needed = f"{full} full nodes and {len(draft.carriers)} carriers of light ones"
        raise SpecError(
            f"a cluster's nodes can have {MAX_CONTAINERS} containers, not {needed}"
            if draft.carriers
            else f"a cluster has at most {MAX_CONTAINERS} full nodes, not {full}; "
            "with light=True, many share a container"
        )


def places(draft: Draft) -> Iterator[tuple[int, HostDraft]]:
    """Yield each light node, after the number of its address."""
    for index, hosts in enumerate(draft.carriers.values()):
        yield from enumerate(hosts, _FIRST_BLOCK + index * BLOCK + 1)


def carry(name: str, hosts: list[HostPlan]) -> tuple[HostPlan, list[HostPlan]]:
    """Return the carrier of nodes that are alike, and the nodes as they are in it."""
    carrier = replace(
        hosts[0],
        name=name,
        role="carrier",
        number=hosts[0].number - 1,
        env={**hosts[0].env, Variable.MOUNTS: "roots"},
        tmpfs={SPOOL: "exec,mode=0755,size=4g"},
        carries=tuple(host.name for host in hosts),
    )
    daemons = tuple(daemon for daemon in carrier.daemons if daemon != "munged")
    return carrier, [replace(host, carrier=name, daemons=daemons) for host in hosts]


def require_full(host: HostPlan, what: str) -> None:
    """Refuse to do to a light node what would hit all in its carrier."""
    if host.carrier:
        raise SpecError(f"{host.name} is a light node, which shares {what} with others. {FULL}")
