"""`Feed`: poll in the background, and hand out the events."""

import math
import threading
from collections.abc import Iterator
from typing import Self, get_args

from slurmbed.actions.jobs import Job
from slurmbed.base import progress
from slurmbed.base.errors import SlurmbedError, SpecError, WaitError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.feed import diff
from slurmbed.feed.events import Event, Kind
from slurmbed.feed.polling import Poller
from slurmbed.feed.snapshots import Snapshot
from slurmbed.live.deployment import Deployment

INTERVAL = 0.5


class Feed:
    """Get one from `Cluster.watch`. It polls until it is closed, or its cluster is reset or gone.

    Iterating waits for each event in turn. Iterating and `poll` share one place in the feed.
    """

    def __init__(self, deployment: Deployment, interval: float = INTERVAL) -> None:
        if not isinstance(interval, int | float) or not 0 < interval < math.inf:
            raise SpecError(f"the interval must be a number of seconds above 0, not {interval!r}")
        self._poller = Poller(deployment)
        self._memory = diff.Memory()
        self._events: list[Event] = []
        self._awaited: set[int] = set()
        self._read = self._traced = 0
        self._error: str | None = None
        self._fault: Exception | None = None
        self._polling, self._closed = threading.Lock(), threading.Event()
        self._first_poll()
        threading.Thread(target=self._keep_polling, args=(interval,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        def more() -> bool | NotYet:
            is_open = self._is_open()
            return self._read < len(self._events) or (is_open and NotYet("no event"))

        while wait_for("an event", more, None):
            self._read += 1
            yield self._events[self._read - 1]

    @property
    def events(self) -> tuple[Event, ...]:
        """Every event so far, read or not."""
        return tuple(self._events)

    @property
    def snapshot(self) -> Snapshot:
        """The answer to the last poll that had one."""
        assert self._memory.snapshot is not None
        return self._memory.snapshot

    @property
    def error(self) -> str | None:
        """Why the last poll failed, or None if it did not."""
        return self._error

    def poll(self) -> list[Event]:
        """Ask Slurm now, and return the unread events. Raise if it does not answer."""
        if not self._is_open():
            raise SlurmbedError("the feed is closed")
        self._advance()
        unread = self._events[self._read :]
        self._read += len(unread)
        return unread

    def wait(
        self, kind: str, id: Job | int | str | None = None, timeout: float | None = 60
    ) -> Event:
        """Return the first such event, past or future, that `wait` has not returned before.

        The id of an array or het job matches each of its parts.
        """
        if kind not in get_args(Kind):
            raise SpecError(unknown("event", kind, get_args(Kind)))
        wanted = None if id is None else str(id.id if isinstance(id, Job) else id)
        what = f"the event {kind!r}" + (f" of {wanted}" if wanted else "")

        def probe() -> Event | NotYet:
            is_open = self._is_open()
            concerned = [each for each in self.events if _concerns(each, wanted)]
            for event in concerned:
                if event.kind == kind and event.sequence not in self._awaited:
                    self._awaited.add(event.sequence)
                    return event
            if not is_open:
                raise WaitError(f"the feed was closed before {what}")
            latest = ", ".join(f"{each.kind} {each.id}" for each in concerned[-5:])
            return NotYet(self._error or latest or "no event")

        return wait_for(what, probe, timeout)

    def close(self) -> None:
        """Stop polling. The events stay."""
        self._closed.set()

    def _is_open(self) -> bool:
        if self._fault:
            raise self._fault
        return not self._closed.is_set()

    def _first_poll(self) -> None:
        """Without an answer now, the feed has nothing to compare later ones with."""
        self._memory, self._events = diff.advance(
            self._memory, self._poller.snapshot(), diff.Clues()
        )
        # What happened before the feed began is no news for the trace.
        self._traced = len(self._events)

    def _advance(self) -> None:
        with self._polling:
            try:
                polled = self._poller.snapshot()
                missing = self.snapshot.jobs.keys() - polled.jobs.keys()
                clues = self._poller.clues() if missing else diff.Clues()
            except SlurmbedError as error:
                if not self._error and not self._closed.is_set():
                    progress.phase(f"the feed waits: {error}")
                self._error = str(error)
                raise
            if self._closed.is_set():
                return
            memory, events = diff.advance(self._memory, polled, clues)
            self._trace([*self._events[self._traced :], *events])
            self._memory, self._error = memory, None
            self._events += events

    def _trace(self, events: list[Event]) -> None:
        if events:
            try:
                self._poller.record(events)
            except SlurmbedError:
                # The next poll brings them again.
                return
            self._traced += len(events)

    def _keep_polling(self, interval: float) -> None:
        try:
            while not self._closed.wait(interval):
                try:
                    self._advance()
                except SlurmbedError:
                    if self._closed.is_set() or self._poller.cluster_is_gone():
                        break
        except Exception as error:
            # Raised in whoever reads the feed, who would otherwise wait for ever.
            self._fault = error
        self.close()


def _concerns(event: Event, id: str | None) -> bool:
    return id in (None, event.id) or bool(event.job and event.id.startswith((f"{id}_", f"{id}+")))
