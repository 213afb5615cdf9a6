"""Move a host of a running cluster to a newer Slurm.

The host is installed anew. What Slurm saves lies on the shared volume, so the new daemons start
from the state that the old ones left.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from slurmbed.actions import trace
from slurmbed.actions.faults import daemons, ledger, recovery
from slurmbed.actions.publish import state
from slurmbed.actions.publish.growth import adopt
from slurmbed.base.errors import SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import images
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live import containers
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import HOST_FOLDERS, MANIFEST, HostPlan, Plan
from slurmbed.model.plan.versions import release, too_old
from slurmbed.model.spec.model import Spec


def parse(text: str) -> tuple[str, str]:
    """Return the two versions in `OLD:NEW`."""
    old, colon, new = str(text).partition(":")
    if not colon:
        raise SpecError(f"an upgrade is OLD:NEW, such as 24.11:26.05, not {text!r}")
    if release(new) <= release(old):
        raise SpecError(f"{old}:{new} is no upgrade; the second version must be the newer")
    return old, new


def group(plan: Plan, host: str, to: str) -> list[str]:
    """Return the hosts that must move to `to` with this one, or raise if it is not their turn."""
    own = plan.hosts[host]
    if release(to) == release(own.slurm):
        raise SpecError(f"{host} runs Slurm {to} already")
    if release(to) < release(own.slurm):
        raise SpecError(f"{host} runs Slurm {own.slurm}, and Slurm cannot be downgraded to {to}")
    if old := too_old(plan, own.role, to):
        raise SpecError(
            f"upgrade {old.name} before {host}: Slurm {old.slurm} would not understand {to}"
        )
    # An old backup that took over could not read the new primary's state.
    peers = plan.named("controller") if own.role == "controller" else [host]
    return [peer for peer in peers if plan.hosts[peer].slurm != to]


def prepare(deployment: Deployment, to: str) -> str:
    """Return the cluster's image for a version. The first use builds it, which takes a while."""
    return images.ensure(deployment.engine, containers.chain(deployment.spec, deployment.plan, to))


def upgrade(deployment: Deployment, host: str, to: str) -> None:
    """Return once the host serves on the new version."""
    hosts = group(deployment.plan, deployment.resolve(host), to)
    image = prepare(deployment, to)
    with ledger.lock(deployment):
        _check_quiet(deployment, hosts)
        spec = deployment.spec
        spec = spec.model_copy(update={"versions": spec.versions | dict.fromkeys(hosts, to)})
        plans = _plans(deployment, spec)
        # As after adding a node, only a new boot brings the old hosts back.
        state.mark(deployment, nodes=True)
        adopt(deployment, spec)
        for name in reversed(hosts):
            trace.append(deployment, "upgrade", name, message=f"{name} moves to Slurm {to}")
            daemons.stop(deployment, name, plans[name].daemons)
        for name in hosts:
            _reinstall(deployment, plans[name], image)
            if name == spec.controller:
                recovery.await_answer(deployment, name)
        if plans[hosts[0]].role == "controller":
            recovery.await_roll_call(deployment, [])
        elif plans[hosts[0]].role == "node":
            _await_version(deployment, hosts[0], to)


def _check_quiet(deployment: Deployment, hosts: Sequence[str]) -> None:
    if entries := ledger.read(deployment):
        raise SpecError(f"heal the cluster before an upgrade: {entries[0]}")
    for node in set(hosts) & set(deployment.plan.named("node")):
        (info,) = deployment.query("scontrol", "show", "node", node)["nodes"]
        if {"ALLOCATED", "MIXED", "COMPLETING"} & set(info["state"]):
            raise SpecError(
                f"{node} has a job, which would not outlive the upgrade. Drain the node, and wait "
                "until it is DRAINED."
            )


def _plans(deployment: Deployment, spec: Spec) -> Mapping[str, HostPlan]:
    """Return each host as it is to be installed: with the files that were published since boot."""
    subnet, files = deployment.plan.subnet, state.current(deployment)
    live, staged = (
        make_plan(each.model_copy(update={"versions": spec.versions}), subnet)
        for each in (files.live, files.staged)
    )
    hosts = {**live.hosts, **{name: staged.hosts[name] for name in staged.named("controller")}}
    founder = hosts[spec.controller]
    manifest = make_plan(spec, subnet).hosts[founder.name].files[MANIFEST]
    return hosts | {founder.name: replace(founder, files={**founder.files, MANIFEST: manifest})}


def _reinstall(deployment: Deployment, host: HostPlan, image: str) -> None:
    labels = containers.cluster_labels(deployment)
    ended = [
        f"{HOST_FOLDERS}/{host.name}/{name}.{end}"
        for name in host.daemons
        for end in ("exit", "pid")
    ]
    deployment.run(host.name, ["rm", "-f", *ended])
    deployment.disconnect(host.name)
    deployment.engine.remove_container(deployment.container(host.name))
    containers.start_host(deployment, host, image, labels)
    daemons.wait(deployment, host.name, host.daemons)


def _await_version(deployment: Deployment, node: str, version: str) -> None:
    def probe() -> NotYet | None:
        (info,) = deployment.query("scontrol", "show", "node", node)["nodes"]
        if info["version"].startswith(f"{version}.") and "NOT_RESPONDING" not in info["state"]:
            return None
        return NotYet(f"{'+'.join(info['state'])} with Slurm {info['version']}")

    wait_for(f"{node} to register with Slurm {version}", probe, PATIENCE)
