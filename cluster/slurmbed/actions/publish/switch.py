"""Take a cluster from one set of files to another, and back if that kills a daemon."""

from slurmbed.actions.publish import edits, plugins, restart
from slurmbed.actions.publish.delivery import deliver
from slurmbed.actions.publish.reconfigure import Rejected, confirm, reconfigure
from slurmbed.actions.publish.state import State
from slurmbed.base import progress
from slurmbed.base.errors import PublishError, SlurmbedError
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.make import replan
from slurmbed.model.plan.model import Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.protocol import Script, Shared

TIMEOUT = 60.0


def switch(
    deployment: Deployment, old: State, spec: Spec, timeout: float = TIMEOUT
) -> dict[str, str]:
    """Put a spec's files in force, and return why each stale host did not get them."""
    running = deployment.containers.running()
    try:
        plan = install(deployment, old, State(spec, spec), running)
        plugins.check_installed(deployment, old.live, plan, running)
        stale = _enforce(deployment, old.live, plan, running, timeout)
    except Rejected as error:
        try:
            _go_back(deployment, spec, old.live, error.died, timeout)
        except SlurmbedError as second:
            raise PublishError(
                f"{error}\nGoing back to the earlier files failed: {second}"
            ) from None
        raise PublishError(f"{error}\nThe earlier files are back in force.") from None
    for host, reason in stale.items():
        progress.say(f"{host} is stale: {reason}")
    return stale


def install(deployment: Deployment, old: State, new: State, running: list[str]) -> Plan:
    """Bring the files on disk from one state to another, and return the controllers' plan."""
    plans = {id(deployment.plan.spec): deployment.plan}
    for spec in (old.live, old.staged, new.live, new.staged):
        if id(spec) not in plans:
            plans[id(spec)] = replan(deployment.plan, spec)
    changes = edits.difference(plans[id(old.live)], plans[id(new.live)])
    staged = edits.difference(plans[id(old.staged)], plans[id(new.staged)])
    changes |= {host: staged[host] for host in deployment.plan.named("controller")}
    first = (host for host in running if not deployment.plan.engine_of(host))
    changes[next(first, new.live.controller)][Shared.PUBLISHED] = new.file()
    deliver(deployment, changes)
    return plans[id(new.staged)]


def _enforce(
    deployment: Deployment, before: Spec, plan: Plan, running: list[str], timeout: float
) -> dict[str, str]:
    """Bring the daemons from one spec's files to those of a plan, which are on disk."""
    anew = restart.is_needed(deployment, before, plan)
    if anew:
        restart.controllers(deployment)
    stale = confirm(deployment, plan, reconfigure(deployment, running), running, timeout)
    if anew:
        reached = [host for host in deployment.plan.named("node") if host not in stale]
        restart.nodes(deployment, reached, timeout)
    return stale


def _go_back(
    deployment: Deployment, spec: Spec, earlier: Spec, died: dict[str, str], timeout: float
) -> None:
    running = deployment.containers.running()
    plan = install(deployment, State(spec, spec), State(earlier, earlier), running)
    if died and "slurmctld" not in died.values():
        # The others fetch their files as they start.
        reconfigure(deployment, running)
    for daemon in set(died.values()):
        hosts = [host for host in died if died[host] == daemon]
        deployment.shell.everywhere([Script.REVIVE, daemon], hosts, timeout)
    _enforce(deployment, spec, plan, running, timeout)
