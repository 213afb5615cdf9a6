"""The trace of a running cluster: on each engine, a file of JSON lines that its hosts append to."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator
from typing import Any

from slurmbed.actions.trace.filters import Filter, Jobs, Names, listed
from slurmbed.actions.trace.timeline import CALL_FIELDS, Timeline, in_order
from slurmbed.actions.trace.timeline import VERSION as VERSION
from slurmbed.actions.trace.timeline import Call as Call
from slurmbed.actions.trace.timeline import Event as Event
from slurmbed.base import parallel
from slurmbed.base.errors import WaitTimeout
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.errors import Refused, Unanswered
from slurmbed.engine.ssh import Disconnected
from slurmbed.live import several
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Script, Shared

# How long a step whose tasks have ended is given to finish its cleanup.
_CLEANUP_PATIENCE = 10.0
# How long a follower holds a call back, in the hope of showing it with its result.
_RESULT_PATIENCE = 2.0


class Trace:
    """Each read fetches only what is new."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._starts = [0 for _ in deployment.containers.fleet.numbers]
        self._offsets = [*self._starts]
        self._boot: str | None = None
        self._missed: set[int] = set()
        self._timeline = Timeline()

    def filter(
        self, job: Jobs = None, host: Names = None, kind: Names = None, hook: Names = None
    ) -> Filter:
        return Filter(
            job, [self._deployment.plan.resolve(name) for name in listed(host)], kind, hook
        )

    def events(self, wanted: Filter | None = None) -> list[Event]:
        """Return the events since the last reset, in order.

        srun can return before slurmstepd's cleanup, so this waits for those that are due.
        """
        with self._lock:
            self._skip_to_start()
            try:
                wait_for("cleanup hooks", self._cleanups_done, _CLEANUP_PATIENCE)
            except WaitTimeout:
                self._timeline.ending.clear()
            events = self._timeline.ordered()
        return events if wanted is None else wanted.select(events)

    def calls(self, wanted: Filter | None = None) -> list[Call]:
        found = (event for event in self.events(wanted) if event["kind"] == "call")
        return [Call(**{name: event[name] for name in CALL_FIELDS}) for event in found]

    def unfinished(self) -> list[Event]:
        """Return the calls that have begun and not returned."""
        with self._lock:
            self._skip_to_start()
            self._fetch()
            return list(self._timeline.unfinished.values())

    def follow(self, wanted: Filter) -> Iterator[Event]:
        """Yield the events so far and then each new one, until the cluster is removed.

        A slow call comes twice: while it runs, and with its result.
        """
        reader = Trace(self._deployment)
        reader._skip_to_start()
        held: dict[int, tuple[Event, float]] = {}

        def news() -> list[Event] | NotYet:
            now, unfinished = time.monotonic(), reader._timeline.unfinished
            try:
                fetched = reader._fetch()
            except (Disconnected, Refused):
                # The host that was asked is on its way out.
                fetched = []
            for event in fetched:
                running = event["kind"] == "call" and event["call"] in unfinished
                held[id(event)] = event, now + _RESULT_PATIENCE if running else now
            if due := [key for key, (_, at) in held.items() if at <= now]:
                return [held.pop(key)[0] for key in due]
            if self._deployment.containers.is_gone():
                return []
            with contextlib.suppress(Disconnected, Refused):
                if self._deployment.volume.record().get("boot") != reader._boot:
                    reader._skip_to_start()
            return NotYet("nothing new")

        while events := wait_for("events", news, None):
            yield from wanted.select(in_order(events))

    def _skip_to_start(self) -> None:
        record = self._deployment.volume.record()
        others = record.get("other_trace_starts", [0 for _ in self._starts[1:]])
        starts, boot = [record.get("trace_start", 0), *others], record.get("boot")
        if (starts, boot) != (self._starts, self._boot):
            self._starts, self._offsets, self._boot = starts, [*starts], boot
            self._timeline = Timeline()

    def _fetch(self) -> list[Event]:
        parts = parallel.each_if_many(self._read, range(len(self._offsets)))
        self._offsets = [at + len(part) for at, part in zip(self._offsets, parts, strict=True)]
        return self._timeline.feed(b"".join(parts))

    def _read(self, engine: int) -> bytes:
        """Return the whole lines that are new on one engine."""
        try:
            new = self._deployment.volume.read(Shared.TRACE, self._offsets[engine], engine)
        except Unanswered:
            if not engine:
                raise
            if engine not in self._missed:
                fleet = self._deployment.containers.fleet
                several.say_missing(fleet, engine, "the trace may lack its hosts' events")
            self._missed.add(engine)
            return b""
        self._missed.discard(engine)
        return new[: new.rfind(b"\n") + 1]

    def _cleanups_done(self) -> NotYet | None:
        self._fetch()
        # A line with a time to come must not make every cleanup look long overdue.
        oldest = min(self._timeline.latest, time.time()) - _CLEANUP_PATIENCE
        if hosts := {host for (host, _), at in self._timeline.ending.items() if at > oldest}:
            hosts &= set(self._deployment.containers.running())
        return NotYet(", ".join(sorted(hosts))) if hosts else None


def append(deployment: Deployment, kind: str, host: str, **details: Any) -> None:
    """Record something that was done to the cluster from outside."""
    if running := deployment.containers.up():
        members = json.dumps({"kind": kind, "host": host, **details}).removeprefix("{")
        # The engine may be on another machine, so the time comes from the cluster's clock.
        deployment.shell.run(
            running[0], [Script.ADD_TO_TRACE, str(VERSION)], input=members.encode()
        )
