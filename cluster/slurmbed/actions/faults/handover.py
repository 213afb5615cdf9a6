"""Give control back to a primary controller, with all that the backup did meanwhile.

Left to themselves, the two wait for each other for half a minute, and then the primary reads the
state before the backup has saved it. A primary that was only paused never learns of a takeover.
"""

import contextlib
from collections.abc import Iterator, Sequence

from slurmbed.actions.faults import daemons, effects
from slurmbed.actions.faults.model import Daemon, Entry, Kill, Pause
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Shared

_SLURMCTLD = ["slurmctld"]
# A time and then the index of the controller in charge, of eight bytes each.
_HEARTBEAT = f"{Shared.STATE}/heartbeat"


@contextlib.contextmanager
def orderly(
    deployment: Deployment, ending: Sequence[Entry], lasting: Sequence[Entry]
) -> Iterator[None]:
    """Keep the backup out of the way, if the primary's slurmctld comes back in this context."""
    primary, *others = deployment.plan.named("controller")
    returns = [entry for entry in ending if entry.host == primary and _silences(entry)]
    silent = {entry.host for entry in lasting if _silences(entry)}
    backups = [host for host in others if host not in silent]
    if not returns or primary in silent or not backups:
        yield
        return
    if deposed := all(isinstance(entry, Pause) for entry in returns):
        if not any(deployment.volume.read(_HEARTBEAT, 8)):
            yield
            return
        effects.power_on(deployment, primary)
        daemons.stop(deployment, primary, _SLURMCTLD, grace=0)
    backups = [host for host in backups if host in deployment.containers.running()]
    for host in backups:
        # After a takeover it can be deaf to SIGTERM. It saves its state every five seconds anyway.
        daemons.stop(deployment, host, _SLURMCTLD, grace=10)
    try:
        if deposed:
            daemons.start(deployment, primary, _SLURMCTLD)
        yield
    finally:
        for host in backups:
            daemons.start(deployment, host, _SLURMCTLD)


def _silences(entry: Entry) -> bool:
    stopped = isinstance(entry, Daemon) and entry.daemon == "slurmctld"
    return stopped or isinstance(entry, Kill | Pause)
