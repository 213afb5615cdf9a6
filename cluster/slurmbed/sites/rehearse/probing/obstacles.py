"""What keeps jobs off a site's partitions and nodes, as far as its files and its model show it."""

from collections.abc import Iterator
from dataclasses import dataclass

from slurmbed.model.site import gres, real_features
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import Pair
from slurmbed.report.finding import Finding, Severity


@dataclass(frozen=True)
class Obstacle:
    """Why no job is tried in a partition. It has no finding where `access_lists` gives one."""

    why: str
    finding: Finding | None = None


def find(layout: Layout, access: PartitionAccess) -> Obstacle | None:
    name = access.name
    if fault := _fault(layout, access):
        pair, severity, why, fix = fault
        message = f"partition {name} can run nothing: {why}"
        return Obstacle(why, Finding.at(pair, severity, message, fix))
    if access.account is None:
        return Obstacle("it admits no account that exists")
    return Obstacle("it admits no QOS that exists") if access.lacks_qos else None


def findings(model: ScaleModel) -> Iterator[Finding]:
    site, layout = model.site, model.site.layout
    for access in model.access:
        if (obstacle := find(layout, access)) and obstacle.finding:
            yield obstacle.finding
    if not layout.default_partition and not site.setting("jobsubmitplugins", "clifilterplugins"):
        message = "no partition is the default, so a job that names none is refused"
        first = model.access[0].partition.head
        yield Finding.at(first, "warning", message, "Give one Default=YES.")
    yield from _undeclared_gres(site)
    yield from _never_resumed(site)


def _fault(layout: Layout, access: PartitionAccess) -> tuple[Pair, Severity, str, str] | None:
    """Return the setting for which a partition can run nothing, how bad that is, why, and a fix."""
    partition, members = access.partition, layout.members[access.name]
    # A partition that is shut on purpose is no error, unless jobs go there by default.
    on_purpose: Severity = "error" if access.name == layout.default_partition else "warning"
    listed = partition.pairs.get("nodes", partition.head)
    least = partition.number("minnodes", 0)
    if partition.value("state").lower() in ("down", "drain", "inactive"):
        state = partition.pairs["state"]
        return state, on_purpose, f"it has {state.raw}", "Set State=UP to open it."
    if not members:
        severity: Severity = "warning" if layout.takes_dynamic_nodes else "error"
        return listed, severity, "it has no nodes", "Name some in Nodes=."
    if layout.unusable.issuperset(members):
        return listed, on_purpose, "its nodes are all out of service", "Put some in service."
    if least > len(members):
        why = f"MinNodes={least} is more than its {len(members)} nodes"
        return partition.pairs["minnodes"], "error", why, "Lower MinNodes, or add nodes."
    if max(least, 1) > (most := partition.number("maxnodes", len(members))):
        why = f"a job needs at least {max(least, 1)} nodes, but MaxNodes={most}"
        return partition.pairs["maxnodes"], "error", why, "Raise MaxNodes."
    if access.account is None and not partition.items("allowaccounts"):
        pair = partition.pairs["denyaccounts"]
        fix = "Let it name only the accounts that must stay out: each covers those below it."
        return pair, "error", f"{pair.raw} covers every account", fix
    return None


def _undeclared_gres(site: Site) -> Iterator[Finding]:
    """Find the resources that Slurm drops without a word, as GresTypes does not list them."""
    known = {"", *gres.types(site)}
    for node in site.layout.nodes.values():
        for item in gres.items(node.value("gres")):
            if (kind := item.partition(":")[0].lower()) not in known:
                known.add(kind)
                message = f"no job can ask for {kind}: GresTypes does not list it"
                yield Finding.at(node.pairs["gres"], "error", message, f"Add {kind} to GresTypes.")


def _never_resumed(site: Site) -> Iterator[Finding]:
    """Find the cloud nodes that the model would run, though nothing starts them at the site."""
    states = (node.pairs.get("state") for node in site.layout.nodes.values())
    state = next((pair for pair in states if pair and pair.value.lower() == "cloud"), None)
    if state and real_features.POWER not in real_features.used(site):
        message = f"{state.raw}, but power saving is off, so Slurm never starts these nodes"
        fix = "Set ResumeProgram, SuspendProgram and SuspendTime."
        yield Finding.at(state, "warning", message, fix)
