"""Make a plan from a spec."""

from collections.abc import Mapping
from dataclasses import replace

from slurmbed.model.build import Build
from slurmbed.model.plan import (
    accounts,
    auth,
    clients,
    cloud,
    controller,
    features,
    files,
    light,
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

# The number of the first address that is a host's.
_FIRST_SERVICE = 2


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
        nodes.make_room,
        runtime.add,
        prep.add,
        project.add,
        controller.log_completions,
        unsupported.check,
        files.finish,
        clients.distribute,
        light.add,
    ):
        part(draft)
    plan = _finish(draft)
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
    """Number the hosts that are no nodes, and give all the files that they have in common."""
    services = [host for host in draft.hosts.values() if host.role != "node"]
    for number, host in enumerate(services, _FIRST_SERVICE):
        host.number = number
    for host in (*draft.hosts.values(), *draft.carriers.values()):
        host.files = draft.common_files | host.files
    spec, carriers = draft.spec, draft.carriers
    hosts = {host.name: host for host in (*services, *draft.with_role("node"))}
    awaited = (*draft.services, *map(Service.CARRIER.on, carriers))
    packages = {source: tuple(names) for source, names in draft.packages.items()}
    found, unseen = draft.found, draft.unseen
    plan = Plan(spec, hosts, awaited, packages, found, unseen, carriers, draft.spread)
    hosts[spec.controller].env[Variable.FOUNDER] = " ".join(plan.machines)
    return plan
