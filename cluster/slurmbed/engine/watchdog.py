"""Remove a process's clusters when it ends without doing so itself, even by `kill -9`.

A shell waits on a pipe from the owner, and starts this module only if a cluster is left.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from slurmbed.base.errors import SlurmbedError
from slurmbed.engine import discovery, inventory
from slurmbed.engine.client import Engine

# The engine finishes a request whose sender has died, so a container can appear after a sweep.
_SWEEPS, _SWEEP_INTERVAL = 3, 1.0

_pipes: dict[str, int] = {}


def watch(engine: Engine, cluster_id: str) -> None:
    """Have a cluster removed if this process ends before `release`."""
    reader, writer = os.pipe()
    script = Path(__file__).with_suffix(".sh")
    subprocess.run(
        ["/bin/sh", script, sys.executable, "-m", __name__, engine.url, cluster_id],
        stdin=reader,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    os.close(reader)
    _pipes[cluster_id] = writer


def release(cluster_id: str) -> None:
    if (writer := _pipes.pop(cluster_id, None)) is not None:
        with contextlib.suppress(BrokenPipeError):
            os.write(writer, b"released\n")
        os.close(writer)


def _forget_in_child() -> None:
    """Keep a forked child from holding the pipes open after the owner has died."""
    while _pipes:
        os.close(_pipes.popitem()[1])


def _sweep(url: str, cluster_id: str) -> None:
    for sweep in range(_SWEEPS):
        time.sleep(_SWEEP_INTERVAL if sweep else 0)
        with contextlib.suppress(SlurmbedError):
            engine = discovery.connect(url)
            if any(entry.id == cluster_id and entry.owner for entry in inventory.clusters(engine)):
                inventory.remove(engine, cluster_id)


os.register_at_fork(after_in_child=_forget_in_child)

if __name__ == "__main__":
    _sweep(*sys.argv[1:])
