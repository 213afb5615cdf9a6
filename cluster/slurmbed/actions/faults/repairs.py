"""What an undo does where Slurm would take minutes, or never recover. The trace shows each."""

from collections.abc import Iterable, Sequence

from slurmbed.actions import trace
from slurmbed.actions.faults import daemons, model
from slurmbed.actions.faults.model import Clock, Daemon, Entry, Uid
from slurmbed.base import parallel, progress
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Script

_WHY = {
    "failed": "could not start",
    "starting": "was still trying to start",
    "stale": "had missed a publish",
}


def note(deployment: Deployment, host: str, message: str) -> None:
    trace.append(deployment, "repair", host, message=message)


def dead(deployment: Deployment, hosts: Iterable[str], entries: Sequence[Entry]) -> list[Daemon]:
    """Return an entry for each daemon that does not run, though none of these faults stopped it.

    Counted among the faults that last, they keep such a daemon from being started or awaited.
    """
    # A daemon may refuse to run under the fault for which it was restarted.
    restarted = {
        (entry.host, name, "fatal")
        for entry in entries
        if isinstance(entry, Clock | Uid)
        for name in entry.restarted
    }
    return [
        Daemon(kind="kill-daemon", host=host, daemon=name)
        for host, name, trouble in daemons.dead(deployment, hosts)
        if (host, name, trouble) not in restarted and name not in model.stopped(host, entries)
    ]


def start_failed(deployment: Deployment, host: str) -> None:
    """Start a daemon that gave up as it started, while a fault held its host back."""
    for _, name, trouble in daemons.behind(deployment, [host]):
        if trouble == "failed":
            _restart(deployment, host, name, _WHY[trouble])


def catch_up(deployment: Deployment, hosts: Iterable[str]) -> list[str]:
    """Have the hosts that lack the controller's files fetch them, and return those hosts."""
    found = daemons.behind(deployment, hosts)
    parallel.each(
        lambda late: _restart(deployment, late.host, late.daemon, _WHY[late.trouble]), found
    )
    return [late.host for late in found]


def register(deployment: Deployment, node: str, why: str) -> bool:
    """Make a node register, as a new slurmd does. Its jobs run on.

    Return False, and do nothing, if slurmd does not even answer its own host.
    """
    if deployment.shell.act(node, Script.DAEMON, "wedged"):
        progress.say(f"slurmd on {node} does not answer its own host, and is left as it is")
        return False
    _restart(deployment, node, "slurmd", why)
    return True


def release(deployment: Deployment, leader: str, node: str) -> None:
    """End the jobs that Slurm holds to be completing on a node where nothing runs."""
    note(deployment, node, f"{node} is set down and resumed, as it had missed the end of a job")
    deployment.slurm.on(leader).update_node(node, "State=DOWN", "Reason=slurmbed heal")
    deployment.slurm.on(leader).update_node(node, "State=RESUME")


def _restart(deployment: Deployment, host: str, name: str, why: str) -> None:
    note(deployment, host, f"{name} on {host} is restarted, as it {why}")
    daemons.restart(deployment, host, [name])
    daemons.wait(deployment, host, [name])
