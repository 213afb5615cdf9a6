"""A primary controller that returns takes control back from the backup, as it starts."""

from collections.abc import Sequence

from slurmbed.actions.faults import daemons, effects, model, repairs
from slurmbed.actions.faults.model import Entry, Pause
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Shared

_SLURMCTLD = ["slurmctld"]
# A time and then the index of the controller in charge, of eight bytes each.
_HEARTBEAT = f"{Shared.STATE}/heartbeat"
# The primary can read the state before the backup's last save. Jobs are saved as they change, but
# nodes only now and then, or after an update, even one that fails.
_SAVE_NODES = ("scontrol", "update", "NodeName=slurmbed-save-state", "Comment=none")


def deputies(deployment: Deployment) -> list[str]:
    """Return the backup controller, if it has taken over."""
    backups = deployment.plan.named("controller")[1:]
    return backups if backups and any(deployment.volume.read(_HEARTBEAT, 8)) else []


def prepare(deployment: Deployment, ending: Sequence[Entry], lasting: Sequence[Entry]) -> None:
    """Make ready for the return of a primary, if the backup has taken over."""
    primary = deployment.plan.spec.controller
    returns = [entry for entry in ending if _silences(entry, primary)]
    if not returns or any(_silences(entry, primary) for entry in lasting):
        return
    if not (backups := deputies(deployment)):
        return
    # A primary that was only paused never learns of the takeover.
    if deposed := all(isinstance(entry, Pause) for entry in returns):
        effects.power_on(deployment, primary)
        if any(dead.daemon == "slurmctld" for dead in daemons.dead(deployment, [primary])):
            return
        message = f"slurmctld on {primary} is restarted, as it had missed the takeover"
        repairs.note(deployment, primary, message)
        daemons.stop(deployment, primary, _SLURMCTLD, grace=0)
    for host in backups:
        if not any(_silences(entry, host) for entry in [*ending, *lasting]):
            repairs.note(deployment, host, f"{host} saves its state, for {primary} to take up")
            deployment.slurm.on(host).do_unchecked([_SAVE_NODES])
    if deposed:
        daemons.start(deployment, primary, _SLURMCTLD)


def _silences(entry: Entry, host: str) -> bool:
    return model.ends_slurmctld(entry, host) or (isinstance(entry, Pause) and entry.host == host)
