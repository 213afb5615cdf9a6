"""Make a plan from a spec."""

import importlib
import json
import pkgutil
from collections.abc import Callable
from ipaddress import IPv4Network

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
from slurmbed.model.plan.model import MANIFEST, SHARED, File, HostPlan, Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import Layer, layers

MANIFEST_VERSION = 1
# Nodes have a block of addresses to themselves, so that adding one moves no other host.
_FIRST_SERVICE, _FIRST_NODE = 2, 64


def make_plan(spec: Spec, subnet: str = "198.18.0.0/23") -> Plan:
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
    plan = _freeze(draft, subnet)
    versions.check(plan)
    return plan


def image_layers(spec: Spec, plan: Plan, slurm: str, mirror: str = "") -> list[Layer]:
    """Return the layers of the image for the hosts that run one version of Slurm."""
    return layers(
        slurm,
        mirror=mirror,
        packages=plan.packages,
        below_bridge=project.below_bridge(spec, slurm),
        above_bridge=project.above_bridge(spec, slurm),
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


def _freeze(draft: Draft, subnet: str) -> Plan:
    spec, network = draft.spec, IPv4Network(subnet)
    services = [host for host in draft.hosts.values() if host.role != "node"]
    numbered = [
        *enumerate(services, _FIRST_SERVICE),
        *enumerate(draft.with_role("node"), _FIRST_NODE),
    ]
    addresses = {host.name: str(network[number]) for number, host in numbered}
    roles = {host.role for host in draft.hosts.values()}
    for name in spec.versions:
        if name not in addresses and name not in roles:
            raise SpecError(f"versions: {unknown('host', name, [*sorted(roles), *addresses])}")

    founder = draft.hosts[spec.controller]
    founder.env["SLURMBED_FOUNDER"] = " ".join(addresses)
    table = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in addresses.items())]
    founder.files[f"{SHARED}/etc/hosts"] = File("\n".join([*table, ""]).encode())
    manifest = {
        "version": MANIFEST_VERSION,
        "subnet": subnet,
        "spec": spec.model_dump(mode="json", exclude_defaults=True),
    }
    founder.files[MANIFEST] = File(json.dumps(manifest).encode(), 0o600)

    hosts = {
        host.name: HostPlan(
            name=host.name,
            role=host.role,
            slurm=spec.versions.get(host.name) or spec.versions.get(host.role) or spec.slurm,
            address=addresses[host.name],
            daemons=tuple(host.daemons),
            env=host.env,
            files=draft.common_files | host.files,
            binds=tuple(host.binds),
            tmpfs=host.tmpfs,
            # Nothing answers on loopback, so a name from outside fails at once and goes nowhere.
            dns=addresses[host.dns] if host.dns else "127.0.0.1",
        )
        for _, host in numbered
    }
    return Plan(subnet, hosts, tuple(draft.services), tuple(draft.packages))
