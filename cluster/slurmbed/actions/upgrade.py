"""Move a host of a running cluster to a newer Slurm.

The host is installed anew. What Slurm saves lies on the shared volume, so the new daemons start
from the state that the old ones left.
"""

import re
from collections.abc import Mapping, Sequence

from slurmbed.actions import faults, trace
from slurmbed.actions.faults import daemons, ledger, recovery
from slurmbed.actions.node import BUSY
from slurmbed.actions.publish import state
from slurmbed.actions.publish.add_node import adopt
from slurmbed.base.errors import SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live import creation, mounts
from slurmbed.live.deployment import Deployment
from slurmbed.model.build import built_in, is_image, source_name
from slurmbed.model.plan import light
from slurmbed.model.plan.make import replan
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.plan.versions import at_odds, leap
from slurmbed.model.release import Release
from slurmbed.model.spec.model import Spec

# A release, or an image with a tag, a digest or a slash, whose name does not start as a version.
_SOURCE = re.compile(r"\d\d\.\d\d|(?![\d.]+:[^/]*$)([^:]+(:\d+)?/[^:]+(:[^:/]+)?|[^:/]+:[^:/]+)")


def parse(text: str) -> tuple[str, str]:
    """Return the two sources in `OLD:NEW`, or in `OLD,NEW`, where tags leave that unclear."""
    text = str(text)
    cuts = re.finditer("," if "," in text else ":", text)
    pairs = [(text[: cut.start()], text[cut.end() :]) for cut in cuts]
    if len(pairs) > 1:
        pairs = [pair for pair in pairs if all(map(_SOURCE.fullmatch, pair))]
    if len(pairs) != 1:
        raise SpecError(f"an upgrade is OLD:NEW or OLD,NEW, such as 24.11:26.05, not {text!r}")
    old, new = map(source_name, pairs[0])
    if not is_image(old + new) and Release.parse(new) < Release.parse(old):
        raise SpecError(f"{text} is no upgrade; the second version must be the newer")
    return old, new


def group(plan: Plan, host: str, to: str) -> list[str]:
    """Return the hosts that must move to `to` with this one, or raise if it is not their turn."""
    own, release = plan.hosts[host], (plan.found.get(to) or built_in(to)).release
    light.require_full(own, "its image")
    now = own.build.release
    if own.slurm == to:
        raise SpecError(f"{host} runs Slurm {to} already")
    if release < now:
        raise SpecError(f"{host} runs Slurm {now}, and Slurm cannot be downgraded to {release}")
    if too_far := leap(now, release):
        raise SpecError(too_far)
    if old := at_odds(plan, own.role, release):
        raise SpecError(
            f"upgrade {old.name} before {host}: Slurm {old.build.release} would not understand "
            f"{release}"
        )
    # An old backup that took over could not read the new primary's state.
    peers = plan.named("controller") if own.role == "controller" else [host]
    return [peer for peer in peers if plan.hosts[peer].slurm != to]


def prepare(deployment: Deployment, to: str) -> str:
    """Return the cluster's image with another Slurm, which the first use builds."""
    deployment.containers.learn(to)
    plan = deployment.plan
    moved = plan.spec.model_copy(update={"versions": dict.fromkeys(plan.hosts, to)})
    return creation.image_for(deployment.containers, replan(plan, moved), to)


def upgrade(deployment: Deployment, host: str, to: str) -> None:
    """Return once the host serves on the new version."""
    deployment.containers.learn(to := source_name(to))
    group(deployment.plan, host := deployment.plan.resolve(host), to)
    # A build takes too long to keep others waiting.
    image, build = prepare(deployment, to), deployment.plan.found.get(to)
    with deployment.lock:
        deployment.containers.learn(to, build)
        hosts = group(deployment.plan, host, to)
        _check_quiet(deployment, hosts)
        spec = deployment.plan.spec
        spec = spec.model_copy(update={"versions": spec.versions | dict.fromkeys(hosts, to)})
        before, plans = deployment.plan.hosts, _plans(deployment, spec)
        mounts.check_hosts(spec, deployment.shell.everywhere, {spec.controller: plans[host].files})
        asleep = ledger.asleep(deployment)
        # As after adding a node, only a new boot brings the old hosts back.
        state.mark(deployment, nodes=True)
        adopt(deployment, replan(deployment.plan, spec))
        for name in reversed(hosts):
            message = f"{name} moves to Slurm {plans[name].build}"
            trace.append(deployment, "upgrade", name, message=message)
            if name not in asleep:
                daemons.stop(deployment, name, before[name].daemons)
        for name in hosts:
            deployment.uninstall(name)
            creation.create(deployment.containers, plans[name], image, running=name not in asleep)
            if name not in asleep:
                daemons.wait(deployment, name, plans[name].daemons)
            if name == spec.controller:
                recovery.await_answer(deployment, name)
        if plans[hosts[0]].role == "controller":
            recovery.await_roll_call(deployment, [])
        for node in deployment.plan.nodes_on({*hosts} - {*asleep}):
            _await_version(deployment, node, plans[hosts[0]].build.release)


def _check_quiet(deployment: Deployment, hosts: Sequence[str]) -> None:
    if entries := faults.active(deployment):
        raise SpecError(f"heal the cluster before an upgrade: {entries[0]}")
    for node in deployment.plan.nodes_on(hosts):
        if deployment.slurm.node(node).flags & BUSY:
            raise SpecError(
                f"{node} has a job, which would not outlive the upgrade. Drain the node, and wait "
                "until it is DRAINED."
            )


def _plans(deployment: Deployment, spec: Spec) -> Mapping[str, HostPlan]:
    """Return each host as it is to be installed: with the files that were published since boot."""
    files = state.current(deployment)
    live, staged = (
        replan(deployment.plan, plan.spec.model_copy(update={"versions": spec.versions}))
        for plan in (files.live, files.staged)
    )
    return {**live.hosts, **{name: staged.hosts[name] for name in staged.named("controller")}}


def _await_version(deployment: Deployment, name: str, release: Release) -> None:
    def probe() -> NotYet | None:
        node = deployment.slurm.node(name)
        if node.flags & {"POWERING_DOWN", "POWERED_DOWN"}:
            return None
        if node.registered and Release.parse(node.version) == release:
            return None
        return NotYet(f"{node.state} with Slurm {node.version}")

    wait_for(f"{name} to register with Slurm {release}", probe, PATIENCE)
