"""Move a host of a running cluster to a newer Slurm.

The host is installed anew. What Slurm saves lies on the shared volume, so the new daemons start
from the state that the old ones left.
"""

from collections.abc import Mapping, Sequence

from slurmbed.actions import trace
from slurmbed.actions.faults import daemons, ledger, recovery
from slurmbed.actions.publish import state
from slurmbed.actions.publish.growth import adopt
from slurmbed.base.errors import SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.plan.versions import too_old
from slurmbed.model.release import Release, built_in
from slurmbed.model.spec.model import Spec
from slurmbed_images.protocol import daemon_file


def parse(text: str) -> tuple[str, str]:
    """Return the two versions in `OLD:NEW`."""
    old, colon, new = str(text).partition(":")
    if not colon:
        raise SpecError(f"an upgrade is OLD:NEW, such as 24.11:26.05, not {text!r}")
    if built_in(new).release <= built_in(old).release:
        raise SpecError(f"{old}:{new} is no upgrade; the second version must be the newer")
    return old, new


def group(plan: Plan, host: str, to: str) -> list[str]:
    """Return the hosts that must move to `to` with this one, or raise if it is not their turn."""
    own, release = plan.hosts[host], built_in(to).release
    if release == own.build.release:
        raise SpecError(f"{host} runs Slurm {to} already")
    if release < own.build.release:
        raise SpecError(f"{host} runs Slurm {own.slurm}, and Slurm cannot be downgraded to {to}")
    if old := too_old(plan, own.role, release):
        raise SpecError(
            f"upgrade {old.name} before {host}: Slurm {old.slurm} would not understand {to}"
        )
    # An old backup that took over could not read the new primary's state.
    peers = plan.named("controller") if own.role == "controller" else [host]
    return [peer for peer in peers if plan.hosts[peer].slurm != to]


def upgrade(deployment: Deployment, host: str, to: str) -> None:
    """Return once the host serves on the new version."""
    group(deployment.plan, host := deployment.plan.resolve(host), to)
    # The first use builds it, which takes too long to keep others waiting.
    image = deployment.containers.image(to)
    with deployment.lock:
        hosts = group(deployment.plan, host, to)
        _check_quiet(deployment, hosts)
        spec = deployment.plan.spec
        spec = spec.model_copy(update={"versions": spec.versions | dict.fromkeys(hosts, to)})
        plans = _plans(deployment, spec)
        # As after adding a node, only a new boot brings the old hosts back.
        state.mark(deployment, nodes=True)
        adopt(deployment, make_plan(spec))
        for name in reversed(hosts):
            trace.append(deployment, "upgrade", name, message=f"{name} moves to Slurm {to}")
            daemons.stop(deployment, name, plans[name].daemons)
        for name in hosts:
            _reinstall(deployment, plans[name], image)
            if name == spec.controller:
                recovery.await_answer(deployment, name)
        if plans[hosts[0]].role == "controller":
            recovery.await_roll_call(deployment, [])
        for node in deployment.plan.nodes_on(hosts):
            _await_version(deployment, node, plans[hosts[0]].build.release)


def _check_quiet(deployment: Deployment, hosts: Sequence[str]) -> None:
    if entries := ledger.read(deployment):
        raise SpecError(f"heal the cluster before an upgrade: {entries[0]}")
    for node in deployment.plan.nodes_on(hosts):
        if {"ALLOCATED", "MIXED", "COMPLETING"} & deployment.slurm.node(node).flags:
            raise SpecError(
                f"{node} has a job, which would not outlive the upgrade. Drain the node, and wait "
                "until it is DRAINED."
            )


def _plans(deployment: Deployment, spec: Spec) -> Mapping[str, HostPlan]:
    """Return each host as it is to be installed: with the files that were published since boot."""
    files = state.current(deployment)
    live, staged = (
        make_plan(each.model_copy(update={"versions": spec.versions}))
        for each in (files.live, files.staged)
    )
    return {**live.hosts, **{name: staged.hosts[name] for name in staged.named("controller")}}


def _reinstall(deployment: Deployment, host: HostPlan, image: str) -> None:
    exits = [daemon_file(host.name, name, "exit") for name in host.daemons]
    pids = [daemon_file(host.name, name, "pid") for name in host.daemons]
    deployment.shell.run(host.name, ["rm", "-f", *exits, *pids])
    deployment.shell.disconnect(host.name)
    deployment.containers.discard(host.name)
    deployment.containers.create(host, image)
    daemons.wait(deployment, host.name, host.daemons)


def _await_version(deployment: Deployment, name: str, release: Release) -> None:
    def probe() -> NotYet | None:
        node = deployment.slurm.node(name)
        if node.registered and Release.parse(node.version) == release:
            return None
        return NotYet(f"{node.state} with Slurm {node.version}")

    wait_for(f"{name} to register with Slurm {release}", probe, PATIENCE)
