"""Restart the daemons that a reconfigure does not start anew, as it does in later releases.

Without that they would take no new node or plugin, and not notice that a plugin is broken.
"""

from collections.abc import Sequence

from slurmbed.actions.faults import daemons
from slurmbed.actions.publish.edits import ENVELOPE, difference
from slurmbed.actions.publish.reconfigure import deaths
from slurmbed.base.errors import CommandError
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import Plan
from slurmbed_images.protocol import CONF_DIR, Script


def is_needed(deployment: Deployment, before: Plan, plan: Plan) -> bool:
    if not _rereading(deployment, list(deployment.plan.hosts)):
        return False
    changed = difference(before, plan)[plan.spec.controller]
    # No daemon keeps what is in the envelope, or outside Slurm's folder.
    return any(path.startswith(f"{CONF_DIR}/") and path != ENVELOPE for path in changed)


def controllers(deployment: Deployment) -> None:
    wanted = _rereading(deployment, deployment.plan.named("controller"))
    replies = deployment.shell.everywhere([Script.DAEMON, "status", "slurmctld"], wanted)
    hosts = [host for host, reply in replies.items() if "exited" not in reply.output]
    # A backup would take over in between.
    for host in reversed(hosts):
        daemons.stop(deployment, host, ["slurmctld"])
    for index, host in enumerate(hosts):
        try:
            deployment.shell.act(host, Script.REVIVE, "slurmctld")
        except CommandError:
            raise deaths(deployment, dict.fromkeys(hosts[index:], "slurmctld")) from None


def nodes(deployment: Deployment, hosts: Sequence[str], timeout: float) -> None:
    line = f"{Script.DAEMON} stop {daemons.GRACE} slurmd && {Script.REVIVE} slurmd"
    replies = deployment.shell.everywhere(line, _rereading(deployment, hosts), timeout)
    if died := {host: "slurmd" for host, reply in replies.items() if reply.status}:
        raise deaths(deployment, died)


def _rereading(deployment: Deployment, hosts: Sequence[str]) -> list[str]:
    planned = deployment.plan.hosts
    return [host for host in hosts if not planned[host].build.release.restarts_to_reconfigure]
