"""One pytest process's clusters, which it lends to one test after another."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass

from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base import parallel, progress
from slurmbed.base.errors import BootError, EngineError
from slurmbed.model.plan.make import make_plan
from slurmbed.pytest_plugin.settings import Settings
from slurmbed.pytest_plugin.warm import Shelf
from slurmbed.pytest_plugin.wish import Wish

# A build that fails takes minutes, and would take them again for every test.
_BOOT_ATTEMPTS = 2


@dataclass
class Lease:
    """A cluster in a test's hands. `keepable` says whether to leave it up if the test fails."""

    handle: Handle
    wish: Wish
    keepable: bool
    boot_logs: str
    kept: bool = False
    wanted_again: bool = False


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._shelf = Shelf(settings) if settings.warm else None
        # The one that was used longest ago comes first.
        self._idle: dict[str, Handle] = {}
        self._failures: dict[str, list[BootError | EngineError]] = defaultdict(list)
        self._kept = 0

    def lend(self, wish: Wish) -> Lease:
        handle = None if wish.fresh else self._idle.pop(wish.key, None)
        while len(self._idle) >= self.settings.limit:
            self._idle.pop(next(iter(self._idle))).stop()
        keepable = self.settings.keep and self._kept < self.settings.limit
        if handle:
            return Lease(handle, wish, keepable, "")
        handle = self._obtain(wish)
        return Lease(handle, wish, keepable, over(handle).logs())

    def take_back(self, lease: Lease) -> None:
        handle = lease.handle
        shelved = self._shelf is not None and not lease.wish.fresh
        self._kept += lease.kept
        if not handle.is_up or lease.kept or (handle.kept and not shelved):
            handle.hang_up()
            return
        with contextlib.ExitStack() as removal:
            removal.callback(handle.stop)
            if lease.wish.fresh or not (lease.wanted_again or shelved):
                return
            if reason := handle.undo():
                progress.say(f"{handle.name!r} cannot be used again: {reason}")
                return
            self._idle[lease.wish.key] = handle
            removal.pop_all()

    def close(self) -> None:
        parallel.each(Handle.close, self._idle.values())
        if self._shelf:
            self._shelf.close()

    def _obtain(self, wish: Wish) -> Handle:
        if len(failures := self._failures[wish.key]) >= _BOOT_ATTEMPTS:
            raise BootError(f"this cluster did not boot for earlier tests: {failures[-1]}")
        try:
            if self._shelf and not wish.fresh:
                handle = self._shelf.obtain(wish)
            else:
                handle = Handle(
                    make_plan(wish.spec), wish.name, wish.keep, wish.engine, wish.engines
                ).start()
        except (BootError, EngineError) as error:
            failures.append(error)
            raise
        failures.clear()
        return handle
