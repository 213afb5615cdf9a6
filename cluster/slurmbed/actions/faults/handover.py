"""A primary controller that returns takes control back from the backup, as it starts."""

from collections.abc import Sequence

from slurmbed.actions.faults import daemons, effects, model
from slurmbed.actions.faults.model import Entry, Kill, Pause
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Shared

_SLURMCTLD = ["slurmctld"]
# A time and then the index of the controller in charge, of eight bytes each.
_HEARTBEAT = f"{Shared.STATE}/heartbeat"


def deputies(deployment: Deployment) -> list[str]:
    """Return the backup controller, if it has taken over."""
    backups = deployment.plan.named("controller")[1:]
    return backups if backups and any(deployment.volume.read(_HEARTBEAT, 8)) else []


def restart_if_deposed(
    deployment: Deployment, ending: Sequence[Entry], lasting: Sequence[Entry]
) -> None:
    """A primary that was only paused never learns of a takeover, and would carry on."""
    primary = deployment.plan.spec.controller
    kinds = {type(entry) for entry in ending if entry.host == primary}
    silent = primary in model.down(lasting) or "slurmctld" in model.stopped(primary, lasting)
    if Pause in kinds and Kill not in kinds and not silent and deputies(deployment):
        effects.power_on(deployment, primary)
        daemons.stop(deployment, primary, _SLURMCTLD, grace=0)
        daemons.start(deployment, primary, _SLURMCTLD)
