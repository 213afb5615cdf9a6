"""Let only one container at a time leave a network, whichever thread or process ends it.

Docker 20.10 can deadlock when two leave at once (moby issue 42545), and later releases can miscount
those that remain (moby issue 42119). `none` and `host` are networks too, which all clusters share.
A container that ends by itself waits for no turn. So on 20.10 none of ours joins `none`, and
builds, whose containers join `host`, run one at a time.
"""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from slurmbed.base.local_state import file_lock, state_dir
from slurmbed.engine.health import SLICE, Health

_PATIENCE = 300

# Threads queue here, as the file's lock is polled.
_queues: dict[str, threading.Lock] = {}


@contextlib.contextmanager
def turn(cluster_id: str, health: Health) -> Iterator[None]:
    """Wait until no other container is leaving a cluster's network."""
    queue = _queues.setdefault(cluster_id, threading.Lock())

    def reach_the_front() -> None:
        if not queue.acquire(timeout=SLICE):
            raise TimeoutError

    with contextlib.ExitStack() as held:
        health.persist(reach_the_front, _PATIENCE)
        held.callback(queue.release)
        lock = file_lock(_path(cluster_id))
        health.persist(lambda: lock.acquire(timeout=SLICE, poll_interval=0.01), _PATIENCE)
        held.callback(lock.release)
        yield


def forget(cluster_id: str) -> None:
    """Remove the locks of a cluster that has no container left."""
    _queues.pop(cluster_id, None)
    _path(cluster_id).unlink(missing_ok=True)


def _path(cluster_id: str) -> Path:
    return state_dir() / "locks" / f"network-{cluster_id}"
