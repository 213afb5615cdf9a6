"""One pytest process's clusters, which it lends to one test after another."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass

from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base import parallel, progress
from slurmbed.base.errors import BootError, EngineError
from slurmbed.pytest_plugin.request import ClusterRequest
from slurmbed.pytest_plugin.settings import Settings
from slurmbed.pytest_plugin.warm import WarmClusters

# A build that fails takes minutes, and would take them again for every test.
_BOOT_ATTEMPTS = 2


@dataclass
class Lease:
    """A cluster in a test's hands. `keepable` says whether to leave it up if the test fails."""

    handle: Handle
    request: ClusterRequest
    keepable: bool
    boot_logs: str
    kept: bool = False
    wanted_again: bool = False


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._warm = WarmClusters(settings) if settings.warm else None
        # The one that was used longest ago comes first.
        self._idle: dict[str, Handle] = {}
        self._failures: dict[str, list[BootError | EngineError]] = defaultdict(list)
        self._kept = 0

    def lend(self, request: ClusterRequest) -> Lease:
        handle = None if request.fresh else self._idle.pop(request.key, None)
        while len(self._idle) >= self.settings.limit:
            self._idle.pop(next(iter(self._idle))).stop()
        keepable = self.settings.keep and self._kept < self.settings.limit
        if handle:
            return Lease(handle, request, keepable, "")
        handle = self._obtain(request)
        return Lease(handle, request, keepable, over(handle).logs())

    def take_back(self, lease: Lease) -> None:
        handle = lease.handle
        stays_warm = self._warm is not None and not lease.request.fresh
        self._kept += lease.kept
        if not handle.is_up or lease.kept or (handle.kept and not stays_warm):
            handle.hang_up()
            return
        with contextlib.ExitStack() as removal:
            removal.callback(handle.stop)
            if lease.request.fresh or not (lease.wanted_again or stays_warm):
                return
            if reason := handle.undo():
                progress.say(f"{handle.name!r} cannot be used again: {reason}")
                return
            self._idle[lease.request.key] = handle
            removal.pop_all()

    def close(self) -> None:
        parallel.each(Handle.close, self._idle.values())
        if self._warm:
            self._warm.close()

    def _obtain(self, request: ClusterRequest) -> Handle:
        if len(failures := self._failures[request.key]) >= _BOOT_ATTEMPTS:
            raise BootError(f"this cluster did not boot for earlier tests: {failures[-1]}")
        try:
            if self._warm and not request.fresh:
                handle = self._warm.obtain(request)
            else:
                handle = request.handle.start()
        except (BootError, EngineError) as error:
            failures.append(error)
            raise
        failures.clear()
        return handle
