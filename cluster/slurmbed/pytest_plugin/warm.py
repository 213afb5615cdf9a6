"""Clusters that stay up between pytest runs.

Their names say all about them: pytest-PROJECT-SLOT-DIGEST-RANDOM. A process uses only those of
the slot whose lock it holds, so neither workers nor runs share one.
"""

import hashlib
import itertools
import secrets
import socket
from pathlib import Path

from filelock import FileLock, Timeout

from slurmbed.api.handle import Handle
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.local_state import state_dir
from slurmbed.engine import discovery, inventory, removal
from slurmbed.engine.client import Engine
from slurmbed.live import provision
from slurmbed.model.plan.model import Plan
from slurmbed.pytest_plugin.request import ClusterRequest
from slurmbed.pytest_plugin.settings import Settings
from slurmbed_images.layers import tags


class WarmClusters:
    def __init__(self, settings: Settings) -> None:
        self._limit = settings.limit
        self._engines: set[Engine] = set()
        self._seen: set[str] = set()
        # Locks are this machine's and this user's, so the names must be too.
        project = _digest(socket.gethostname(), state_dir(), settings.root, settings.engine)
        for slot in itertools.count():
            self._prefix = f"pytest-{project}-{slot}-"
            self._lock = FileLock(state_dir() / "locks" / self._prefix, thread_local=False)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                continue
            break

    def obtain(self, request: ClusterRequest) -> Handle:
        """Return an earlier run's cluster after a reset, or else a new one that will stay."""
        wanted = request.handle
        self._engines.add(engine := discovery.connect(wanted.engine))
        plan = provision.settle(engine, wanted.plan)
        stem = f"{self._prefix}{_fingerprint(request, plan)}-"
        found = (self._revive(engine, entry) for entry in self._entries(engine, stem))
        if (handle := next(filter(None, found), None)) is None:
            name = stem + secrets.token_hex(2)
            handle = Handle(plan, name, engine=wanted.engine, engines=wanted.engines).start()
            handle.keep()
        self._seen.add(handle.name)
        stamp = _stamp(handle.deployment.containers.id)
        stamp.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        stamp.touch()
        return handle

    def close(self) -> None:
        """Remove the clusters beyond the limit that have gone unused the longest."""
        try:
            for engine in self._engines:
                entries = sorted(self._entries(engine, self._prefix), key=_last_used)
                for entry in entries[: -self._limit]:
                    if entry.name not in self._seen:
                        inventory.remove(engine, entry.id)
        finally:
            self._lock.release()

    def _entries(self, engine: Engine, prefix: str) -> list[inventory.ListedCluster]:
        return [entry for entry in inventory.reap(engine) if entry.name.startswith(prefix)]

    def _revive(self, engine: Engine, entry: inventory.ListedCluster) -> Handle | None:
        # One that this run has had already was kept after a failure.
        if entry.name in self._seen:
            return None
        try:
            handle = Handle.attach(entry.name, engine.url)
            if handle.undo() is None:
                return handle
            handle.hang_up()
        except SlurmbedError:
            pass
        inventory.remove(engine, entry.id)
        return None


def _fingerprint(request: ClusterRequest, plan: Plan) -> str:
    """Return a digest of all that makes a cluster, as files or slurmbed change between runs."""
    images = [tags(provision.chain(plan, source))[-1] for source in plan.sources]
    return _digest(request.key, images, plan, [host.files for host in plan.hosts.values()])


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def _stamp(cluster_id: str) -> Path:
    return removal.local_folder(cluster_id) / "used"


def _last_used(entry: inventory.ListedCluster) -> float:
    return stamp.stat().st_mtime if (stamp := _stamp(entry.id)).exists() else 0
