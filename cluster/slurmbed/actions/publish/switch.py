"""Take a cluster from one set of files to another, and back if that kills a daemon."""

from slurmbed.actions.faults import daemons
from slurmbed.actions.publish import edits, plugins
from slurmbed.actions.publish.delivery import deliver
from slurmbed.actions.publish.reconfigure import Rejected, confirm, deaths, reconfigure
from slurmbed.actions.publish.state import State
from slurmbed.base import progress
from slurmbed.base.errors import CommandError, PublishError, SlurmbedError
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import Plan
from slurmbed_images.protocol import CONF_DIR, Script, Shared

TIMEOUT = 60.0


def switch(
    deployment: Deployment, old: State, plan: Plan, timeout: float = TIMEOUT
) -> dict[str, str]:
    """Put a plan's files in force, and return why each stale host did not get them."""
    running = deployment.containers.running()
    try:
        install(deployment, old, State(plan, plan), running)
        plugins.check_installed(deployment, old.live, plan, running)
        stale = _enforce(deployment, old.live, plan, running, timeout)
    except Rejected as error:
        try:
            _go_back(deployment, plan, old.live, error.died, timeout)
        except SlurmbedError as second:
            raise PublishError(
                f"{error}\nGoing back to the earlier files failed: {second}"
            ) from None
        raise PublishError(f"{error}\nThe earlier files are back in force.") from None
    for host, reason in stale.items():
        progress.say(f"{host} is stale: {reason}")
    return stale


def install(deployment: Deployment, old: State, new: State, running: list[str]) -> None:
    """Bring the files on disk from one state to another."""
    changes = edits.difference(old.live, new.live)
    staged = edits.difference(old.staged, new.staged)
    changes |= {host: staged[host] for host in deployment.plan.named("controller")}
    first = (host for host in running if not deployment.plan.engine_of(host))
    changes[next(first, new.live.spec.controller)][Shared.PUBLISHED] = new.file()
    deliver(deployment, changes)


def _enforce(
    deployment: Deployment, before: Plan, plan: Plan, running: list[str], timeout: float
) -> dict[str, str]:
    """Bring the daemons from the files of `before` to those of `plan`, which are on disk."""
    restarted = _to_restart(deployment, before, plan)
    if controllers := [host for host in deployment.plan.named("controller") if host in restarted]:
        _restart_controllers(deployment, controllers)
    stale = confirm(deployment, plan, reconfigure(deployment, running), running, timeout)
    if nodes := restarted.intersection(deployment.plan.named("node")) - stale.keys():
        line = f"{Script.DAEMON} stop {daemons.GRACE} slurmd && {Script.REVIVE} slurmd"
        replies = deployment.shell.everywhere(line, nodes, timeout)
        if died := {host: "slurmd" for host, reply in replies.items() if reply.status}:
            raise deaths(deployment, died)
    return stale


def _to_restart(deployment: Deployment, before: Plan, plan: Plan) -> set[str]:
    """Return the hosts whose daemons a reconfigure does not start anew, though they need that.

    They would take no new node or plugin, and not notice that a plugin is broken.
    """
    changed = edits.difference(before, plan)[plan.spec.controller]
    # No daemon keeps what is in the envelope, or outside Slurm's folder.
    if not any(path.startswith(f"{CONF_DIR}/") and path != edits.ENVELOPE for path in changed):
        return set()
    hosts = deployment.plan.hosts.values()
    return {host.name for host in hosts if not host.build.release.restarts_to_reconfigure}


def _restart_controllers(deployment: Deployment, controllers: list[str]) -> None:
    replies = deployment.shell.everywhere([Script.DAEMON, "status", "slurmctld"], controllers)
    hosts = [host for host, reply in replies.items() if "exited" not in reply.output]
    # A backup would take over in between.
    for host in reversed(hosts):
        daemons.stop(deployment, host, ["slurmctld"])
    for index, host in enumerate(hosts):
        try:
            deployment.shell.act(host, Script.REVIVE, "slurmctld")
        except CommandError:
            raise deaths(deployment, dict.fromkeys(hosts[index:], "slurmctld")) from None


def _go_back(
    deployment: Deployment, rejected: Plan, earlier: Plan, died: dict[str, str], timeout: float
) -> None:
    running = deployment.containers.running()
    install(deployment, State(rejected, rejected), State(earlier, earlier), running)
    if died and "slurmctld" not in died.values():
        # The others fetch their files as they start.
        reconfigure(deployment, running)
    for daemon in set(died.values()):
        hosts = [host for host in died if died[host] == daemon]
        deployment.shell.everywhere([Script.REVIVE, daemon], hosts, timeout)
    _enforce(deployment, rejected, earlier, running, timeout)
