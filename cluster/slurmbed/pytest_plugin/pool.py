"""One pytest process's clusters, which it lends to one test after another."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass

from slurmbed import parallel
from slurmbed.cluster import Cluster
from slurmbed.errors import BootError, EngineError
from slurmbed.pytest_plugin.settings import Settings
from slurmbed.pytest_plugin.warm import Shelf
from slurmbed.pytest_plugin.wish import Wish

# A build that fails takes minutes, and would take them again for every test.
_BOOT_ATTEMPTS = 2


@dataclass
class Lease:
    """A cluster in a test's hands. `keepable` says whether to leave it up if the test fails."""

    cluster: Cluster
    wish: Wish
    keepable: bool
    kept: bool = False
    wanted_again: bool = False


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._shelf = Shelf(settings) if settings.warm else None
        # The one that was used longest ago comes first.
        self._idle: dict[str, Cluster] = {}
        self._failures: dict[str, list[BootError | EngineError]] = defaultdict(list)
        self._kept = 0

    def lend(self, wish: Wish) -> Lease:
        cluster = None if wish.fresh else self._idle.pop(wish.key, None)
        while len(self._idle) >= self.settings.limit:
            self._idle.pop(next(iter(self._idle))).stop()
        keepable = self.settings.keep and self._kept < self.settings.limit
        return Lease(cluster or self._obtain(wish), wish, keepable)

    def take_back(self, lease: Lease) -> None:
        cluster = lease.cluster
        shelved = self._shelf is not None and not lease.wish.fresh
        self._kept += lease.kept
        if cluster._running is None or lease.kept or (cluster._keep and not shelved):
            cluster._hang_up()
        elif not lease.wish.fresh and (lease.wanted_again or shelved) and cluster._undo() is None:
            self._idle[lease.wish.key] = cluster
        else:
            cluster.stop()

    def close(self) -> None:
        with contextlib.ExitStack() as finally_:
            if self._shelf:
                finally_.callback(self._shelf.close)
            parallel.each(Cluster.__exit__, self._idle.values())

    def _obtain(self, wish: Wish) -> Cluster:
        if len(failures := self._failures[wish.key]) >= _BOOT_ATTEMPTS:
            raise BootError(f"this cluster did not boot for earlier tests: {failures[-1]}")
        try:
            if self._shelf and not wish.fresh:
                cluster = self._shelf.obtain(wish)
            else:
                cluster = Cluster(**wish.options).start()
        except (BootError, EngineError) as error:
            failures.append(error)
            raise
        failures.clear()
        return cluster
