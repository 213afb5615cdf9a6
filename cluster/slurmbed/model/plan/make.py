"""Make a plan from a spec."""

import importlib
import pkgutil
from collections.abc import Callable

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan import (
    accounts,
    clients,
    controller,
    features,
    files,
    jobs,
    nodes,
    prep,
    project,
    runtime,
    timeouts,
    versions,
)
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import Layer, layers
from slurmbed_images.protocol import Variable

# Nodes have a block of addresses to themselves, so that adding one moves no other host.
_FIRST_SERVICE, _FIRST_NODE = 2, 64


def make_plan(spec: Spec) -> Plan:
    """Return the plan, or raise SpecError where the spec contradicts itself or our needs."""
    draft = Draft(spec)
    for part in (
        controller.add,
        clients.add,
        nodes.add,
        timeouts.add,
        accounts.add,
        *map(_feature, _wanted_features(spec)),
        runtime.add,
        prep.add,
        project.add,
        jobs.add,
        files.finish,
        clients.distribute,
    ):
        part(draft)
    plan = _freeze(draft)
    versions.check(plan)
    return plan


def image_layers(plan: Plan, slurm: str, mirror: str = "") -> list[Layer]:
    """Return the layers of the image for the hosts that run one version of Slurm."""
    return layers(
        slurm,
        mirror=mirror,
        packages=plan.packages,
        below_bridge=project.below_bridge(plan.spec, slurm),
        above_bridge=project.above_bridge(plan.spec, slurm),
    )


def feature_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(features.__path__)]


def _wanted_features(spec: Spec) -> list[str]:
    """Return the features that are named, and those whose settings are given."""
    settings = {"accounting": spec.accounting, "notifier": spec.notifier}
    implied = [name for name, given in settings.items() if given]
    # The notifier comes last, as its clients may be the other features' hosts.
    return sorted(dict.fromkeys([*spec.features, *implied]), key=lambda name: name == "notifier")


def _feature(name: str) -> Callable[[Draft], None]:
    if name not in feature_names():
        raise SpecError(unknown("feature", name, feature_names()))
    add: Callable[[Draft], None] = importlib.import_module(f"{features.__name__}.{name}").add
    return add


def _freeze(draft: Draft) -> Plan:
    spec = draft.spec
    services = [host for host in draft.hosts.values() if host.role != "node"]
    numbered = [
        *enumerate(services, _FIRST_SERVICE),
        *enumerate(draft.with_role("node"), _FIRST_NODE),
    ]
    names = [host.name for _, host in numbered]
    known = [*sorted({host.role for host in draft.hosts.values()}), *names]
    for name in spec.versions:
        if name not in known:
            raise SpecError(f"versions: {unknown('host', name, known)}")
    draft.hosts[spec.controller].env[Variable.FOUNDER] = " ".join(names)

    hosts = {}
    for number, host in numbered:
        slurm = spec.versions.get(host.name) or spec.versions.get(host.role) or spec.slurm
        hosts[host.name] = HostPlan(
            name=host.name,
            role=host.role,
            slurm=slurm,
            build=draft.builds[slurm],
            number=number,
            daemons=tuple(host.daemons),
            env=host.env,
            files=draft.common_files | host.files,
            binds=tuple(host.binds),
            tmpfs=host.tmpfs,
            dns=host.dns,
        )
    return Plan(spec, hosts, draft.nodes, tuple(draft.services), tuple(draft.packages))
