"""Make a plan from a spec."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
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
# These features work on the hosts of the others, or replace their defaults.
_LATE = ("cgroups", "limits", "notifier", "ssh")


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
        *map(_feature, _wanted_features(spec)),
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


def feature_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(features.__path__)]


def _wanted_features(spec: Spec) -> list[str]:
    """Return the features that are named, and those whose settings are given."""
    wanted = dict.fromkeys([*spec.features, *filter(spec.has, feature_names())])
    return sorted(wanted, key=lambda name: name in _LATE)


def _feature(name: str) -> Callable[[Draft], None]:
    if name not in feature_names():
        raise SpecError(unknown("feature", name, feature_names()))
    add: Callable[[Draft], None] = importlib.import_module(f"{features.__name__}.{name}").add
    return add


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
