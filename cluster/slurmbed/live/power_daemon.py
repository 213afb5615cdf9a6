"""Start the process that switches a cluster's nodes on and off, as no host may reach the engine.

It runs on the user's machine until the cluster is removed, whoever started it.
"""

import fcntl
import subprocess
import sys

from slurmbed.engine import removal
from slurmbed.live.containers import Containers
from slurmbed.model.plan import cloud

_PROGRAM = "slurmbed.actions.power"


def ensure(containers: Containers) -> None:
    """Start the cluster's power daemon, unless it needs none or has one on this machine."""
    if not cloud.switched(containers.plan):
        return
    (folder := removal.local_folder(containers.id)).mkdir(parents=True, exist_ok=True)
    with (folder / "power.log").open("ab") as log:
        try:
            # The power daemon inherits the lock with its output, and so holds it while it lives.
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        argv = [sys.executable, "-m", _PROGRAM, containers.url, containers.id, containers.name]
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *argv],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            start_new_session=True,
        )
