"""Give a cluster that has just booted, or been reset, the state of the site that was captured."""

import contextlib
import re
import time
from collections.abc import Iterator, Sequence
from functools import partial

from slurmbed.actions.faults import daemons, recovery
from slurmbed.actions.faults.lifecycle import inject
from slurmbed.actions.faults.model import Daemon
from slurmbed.base.errors import BootError
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.live.readiness import judge_nodes
from slurmbed.model.plan import cloud, restoring
from slurmbed.model.plan.usage_files import ID_QUERIES, usage_files
from slurmbed_images.files import File
from slurmbed_images.protocol import Script, Shared

# slurmctld acts on the nodes' answers in a pass every two seconds, of which nothing tells.
# An answer that is still waiting would return a node that is down to service.
_ANSWER_DELAY = 3.0


def restore(deployment: Deployment) -> None:
    """Restore the spec's usage, reservations and states. Raise BootError if Slurm refuses one."""
    plan = deployment.plan
    if not (state := plan.spec.state):
        return
    release = plan.hosts[plan.spec.controller].build.release
    if state.usage:
        shown = [_run(deployment, query) for query in ID_QUERIES]
        files = usage_files(state.usage, shown, release)
        with controllers_stopped(deployment):
            for name, content in files.items():
                deployment.volume.write(f"{Shared.STATE}/{name}", File(content, 0o600))
            _run(deployment, ["chown", "slurm:", *(f"{Shared.STATE}/{name}" for name in files)])
    await_nodes(deployment)
    now = int(_run(deployment, ["date", "+%s"]))
    # These come before the nodes' states, as Slurm picks no drained node for a reservation.
    commands = restoring.reservation_commands(state.reservations, release, now, [*plan.nodes])
    for command in commands:
        _run(deployment, command)
    dead = {name for name, node in state.nodes.items() if node.dead}
    for name in plan.nodes_on(dead):
        if not cloud.starts_off(plan.nodes[name]):
            inject(deployment, Daemon(kind="stop-daemon", host=name, daemon="slurmd"))
    if dead or any("DOWN" in node.states for node in state.nodes.values()):
        time.sleep(_ANSWER_DELAY)
    for command in restoring.state_commands(state):
        _run(deployment, command)


@contextlib.contextmanager
def controllers_stopped(deployment: Deployment) -> Iterator[None]:
    """Stop each slurmctld. Afterwards start them, and wait until the nodes have registered."""
    controllers = deployment.plan.named("controller")
    # A backup would take over in between.
    for host in reversed(controllers):
        daemons.stop(deployment, host, ["slurmctld"])
    yield
    for host in controllers:
        deployment.shell.act(host, Script.REVIVE, "slurmctld")
    recovery.await_roll_call(deployment, [])


def await_nodes(deployment: Deployment) -> None:
    """Wait until each node has registered, and slurmctld awaits no answer."""
    slurm, log_of = deployment.slurm.on("controller"), partial(logs.excerpt, deployment.volume)

    def probe() -> NotYet | None:
        if late := judge_nodes(deployment.plan, slurm.nodes(), log_of):
            return late
        busy = re.search(r"Agent count: +[1-9]", _run(deployment, ["sdiag"]))
        return NotYet("slurmctld is asking them") if busy else None

    wait_for("the nodes to register", probe, 2 * PATIENCE)


def _run(deployment: Deployment, command: Sequence[str]) -> str:
    done = deployment.shell.run("controller", command, user="root", check=False)
    if done.returncode:
        said = " ".join(decode(done.stderr + done.stdout).split())
        raise BootError(
            f"the capture cannot be restored: `{' '.join(command[:3])}` failed: {said}\n"
            "To boot without that, take it out of the capture's files."
        )
    return decode(done.stdout)
