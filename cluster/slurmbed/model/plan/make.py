"""Make a plan from a spec."""

from collections.abc import Mapping
from dataclasses import replace

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.build import Build
from slurmbed.model.plan import (
    accounts,
    auth,
    clients,
    cloud,
    controller,
    features,
    files,
    jobs,
    light,
    membership,
    nodes,
    prep,
    project,
    runtime,
    timeouts,
    unsupported,
    versions,
)
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.features import accounting
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.model import Spec
from slurmbed_images import layers
from slurmbed_images.layers import Layer
from slurmbed_images.protocol import Service, Variable

# Nodes have a block of addresses to themselves, so that adding one moves no other host.
_FIRST_SERVICE, _FIRST_NODE = 2, 64


def make_plan(
    spec: Spec, found: Mapping[str, Build] | None = None, spread: Spread | None = None
) -> Plan:
    """Return the plan, or raise SpecError where the spec contradicts itself or our needs."""
    draft = Draft(spec, found or {}, spread)
    draft.light = light.nodes(spec)
    for part in (
        controller.add,
        clients.add,
        nodes.add,
        timeouts.add,
        accounts.add,
        features.add,
        auth.add,
        cloud.check,
        membership.make_room,
        runtime.add,
        prep.add,
        project.add,
        jobs.add,
        unsupported.check,
        files.finish,
        clients.distribute,
        light.add,
    ):
        part(draft)
    plan = _finish(draft)
    if not plan.unseen:
        versions.check(plan)
    return plan


def replan(plan: Plan, spec: Spec) -> Plan:
    """Return the plan of a changed spec, with the same builds of Slurm and the same engines."""
    return replace(make_plan(spec, plan.found, plan.spread), first=plan.first or plan)


def image_layers(plan: Plan, source: str, mirror: str = "") -> list[Layer]:
    """Return the layers of the image for the hosts that have their Slurm from one source."""
    packages = plan.packages[source]
    chain = [
        *([layers.packages(packages)] if packages else []),
        *([layers.database()] if accounting.SERVER in packages else []),
        *project.layers_of(plan.spec, mirror),
        layers.top(),
    ]
    if source in plan.found:
        return [chain[0].upon(plan.found[source].image), *chain[1:]]
    return [*layers.built_in(source, mirror), *chain]


def _finish(draft: Draft) -> Plan:
    """Give the full hosts their addresses, and all of them the files that they have in common."""
    spec, carriers = draft.spec, draft.carriers
    services = [host for host in draft.hosts.values() if host.role != "node"]
    hosts = {host.name: host for host in (*services, *draft.with_role("node"))}
    known = [*sorted({host.role for host in hosts.values()}), *hosts]
    for name in spec.versions:
        if name not in known:
            raise SpecError(f"versions: {unknown('host', name, known)}")
    for number, host in enumerate(services, _FIRST_SERVICE):
        host.number = number
    membership.number_full_nodes(draft, _FIRST_NODE)
    for host in (*hosts.values(), *carriers.values()):
        host.files = draft.common_files | host.files
    awaited = (*draft.services, *map(Service.CARRIER.on, carriers))
    packages = {source: tuple(names) for source, names in draft.packages.items()}
    found, unseen = draft.found, draft.unseen
    plan = Plan(spec, hosts, draft.nodes, awaited, packages, found, unseen, carriers, draft.spread)
    hosts[spec.controller].env[Variable.FOUNDER] = " ".join(plan.machines)
    return plan
