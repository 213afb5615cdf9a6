"""`Feed`: poll in the background, and hand out the events."""

import contextlib
import json
import math
import threading
from collections.abc import Iterator
from typing import Self, get_args

from slurmbed.actions import trace
from slurmbed.actions.jobs import Job
from slurmbed.base import progress
from slurmbed.base.errors import SlurmbedError, SpecError, WaitError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.feed import diff, snapshots
from slurmbed.feed.events import Event, Kind
from slurmbed.feed.snapshots import Snapshot
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Shared

INTERVAL = 0.5


class Feed:
    """Get one from `Cluster.watch`. It polls until it is closed, or its cluster is reset or gone.

    Iterating waits for each event in turn. Iterating and `poll` share one place in the feed.
    """

    def __init__(self, deployment: Deployment, interval: float = INTERVAL) -> None:
        if not isinstance(interval, int | float) or not 0 < interval < math.inf:
            raise SpecError(f"the interval must be a number of seconds above 0, not {interval!r}")
        self._deployment, self._first_job = deployment, deployment.slurm.first_job()
        # Without an answer now, the feed would have nothing to compare later ones with.
        self._memory, self._events = diff.advance(diff.Memory(), self._ask(), diff.Clues())
        # What happened before the feed began is no news for the trace.
        self._traced = len(self._events)
        self._awaited: set[int] = set()
        self._read = 0
        self._error: str | None = None
        self._fault: Exception | None = None
        self._polling, self._closed = threading.Lock(), threading.Event()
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
            concerned = [event for event in self.events if _concerns(event, wanted)]
            for event in concerned:
                if event.kind == kind and event.sequence not in self._awaited:
                    self._awaited.add(event.sequence)
                    return event
            if not is_open:
                raise WaitError(f"the feed was closed before {what}")
            latest = ", ".join(f"{event.kind} {event.id}" for event in concerned[-5:])
            return NotYet(self._error or latest or "no event")

        return wait_for(what, probe, timeout)

    def close(self) -> None:
        """Stop polling. The events stay."""
        self._closed.set()

    def _is_open(self) -> bool:
        if self._fault:
            raise self._fault
        return not self._closed.is_set()

    def _host(self) -> str:
        """Return the submit host if it runs. A controller that is cut off would give old news."""
        submit = self._deployment.plan.resolve("submit")
        if submit in self._deployment.containers.running():
            return submit
        return self._deployment.shell.live_host()

    def _ask(self) -> Snapshot:
        return snapshots.of(self._deployment.slurm.on(self._host()).tables(self._first_job))

    def _clues(self) -> diff.Clues:
        slurm = self._deployment.slurm.on(self._host())
        return diff.Clues(slurm.min_job_age(), {job.id: job for job in slurm.completed()})

    def _advance(self) -> None:
        with self._polling:
            try:
                polled = self._ask()
                missing = self.snapshot.jobs.keys() - polled.jobs.keys()
                clues = self._clues() if missing else diff.Clues()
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
        host = self._deployment.plan.resolve("controller")
        if lines := "".join(json.dumps(_trace_record(event, host)) + "\n" for event in events):
            # In a single write, or a hook's record could land in the middle of one of these.
            append = (
                f"dd of={Shared.TRACE} bs={len(lines)} iflag=fullblock oflag=append conv=notrunc"
            )
            # After a failure, the next poll brings them again.
            with contextlib.suppress(SlurmbedError):
                self._deployment.shell.run(self._host(), append, input=lines.encode())
                self._traced += len(events)

    def _keep_polling(self, interval: float) -> None:
        try:
            while not self._closed.wait(interval):
                try:
                    self._advance()
                except SlurmbedError:
                    if self._closed.is_set() or self._deployment.containers.is_gone():
                        break
        except Exception as error:
            # Raised in whoever reads the feed, who would otherwise wait for ever.
            self._fault = error
        self.close()


def _trace_record(event: Event, host: str) -> dict[str, object]:
    return {
        "v": trace.VERSION,
        "time": event.time,
        "kind": "feed",
        "host": host,
        "event": event.kind,
        "id": event.id,
        "inferred": event.inferred,
        "state": event.after and event.after.state,
    }


def _concerns(event: Event, id: str | None) -> bool:
    return id in (None, event.id) or bool(event.job and event.id.startswith((f"{id}_", f"{id}+")))
