"""Read the trace: one file of JSON lines that every host appends to."""

import json
import threading
from dataclasses import dataclass, field, fields
from typing import Any

from slurmbed import record
from slurmbed.deployment import Deployment
from slurmbed.errors import SlurmbedError, WaitTimeout
from slurmbed.plan.model import SHARED
from slurmbed.waiting import NotYet, wait_for

PATH = f"{SHARED}/trace.jsonl"
VERSION = 1

Event = dict[str, Any]

# How long a step whose tasks have ended is given to finish its cleanup.
_CLEANUP_PATIENCE = 10.0


@dataclass(frozen=True)
class Call:
    """One call of a runtime's hook.

    `result` is None while the hook runs, if its host died first, or if it exec'd the task.
    `digest` identifies the version of the script that ran.
    """

    host: str
    program: str
    uid: int
    runtime: str
    hook: str
    id: str | None
    task_id: int | None
    result: int | None
    time: float = field(repr=False)
    digest: str | None = field(repr=False)
    error: str | None = field(repr=False)


class Timeline:
    """Turns records into events: a hook's `enter` and `return` become one `call`."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.unfinished: dict[str, Event] = {}
        self.ending: set[tuple[str, int]] = set()
        self._calls: dict[str, Event] = {}

    def feed(self, lines: bytes) -> None:
        for line in lines.splitlines():
            try:
                entry = json.loads(line.decode(errors="replace"))
                version = entry.pop("v")
                if version == VERSION:
                    self._add(entry)
            except (ValueError, KeyError, TypeError, AttributeError):
                # Any user can write to the trace, and a full disk can cut a line short.
                continue
            if version != VERSION:
                raise SlurmbedError(
                    f"the trace has format {version}; this slurmbed reads {VERSION}"
                )

    def _add(self, entry: Event) -> None:
        kind, host, _ = entry["kind"], entry["host"], float(entry["time"])
        if kind == "enter":
            call = {each.name: None for each in fields(Call)} | entry | {"kind": "call"}
            self.unfinished[entry["call"]] = self._calls[entry["call"]] = call
            self.events.append(call)
        elif kind == "return":
            # A hook that execs returns first, and again if the exec fails.
            self.unfinished.pop(entry["call"], None)
            call = self._calls[entry["call"]]
            call["duration"] = entry["time"] - call["time"]
            call |= {
                key: entry[key] for key in ("result", "exec", "error", "skipped") if key in entry
            }
            if call["hook"] == "cleanup":
                self.ending.discard((host, entry["pid"]))
        elif kind == "ending":
            self.ending.add((host, entry["pid"]))
        else:
            self.events.append(entry)

    def ordered(self) -> list[Event]:
        shown = (dict(event) for event in self.events if not event.get("skipped"))
        return sorted(shown, key=lambda event: event["time"])


class Trace:
    """A running cluster's trace. Each read fetches only what is new."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._lock = threading.Lock()
        self._start = self._offset = 0
        self._timeline = Timeline()

    def events(self) -> list[Event]:
        """Return all events since the last reset, in order.

        srun can return before slurmstepd's cleanup, so this waits for those that are due.
        """
        with self._lock:
            self._skip_to_start()
            try:
                wait_for("cleanup hooks", self._cleanups_done, _CLEANUP_PATIENCE)
            except WaitTimeout:
                self._timeline.ending.clear()
            return self._timeline.ordered()

    def calls(self) -> list[Call]:
        names = [each.name for each in fields(Call)]
        found = (event for event in self.events() if event["kind"] == "call")
        return [Call(**{name: event[name] for name in names}) for event in found]

    def unfinished(self) -> list[Event]:
        """Return the calls that have begun and not returned."""
        with self._lock:
            self._skip_to_start()
            self._fetch()
            return list(self._timeline.unfinished.values())

    def _skip_to_start(self) -> None:
        if (start := record.read(self._deployment).get("trace_start", 0)) != self._start:
            self._start = self._offset = start
            self._timeline = Timeline()

    def _fetch(self) -> None:
        new = self._deployment.read_shared(PATH, self._offset)
        whole_lines = new[: new.rfind(b"\n") + 1]
        self._offset += len(whole_lines)
        self._timeline.feed(whole_lines)

    def _cleanups_done(self) -> NotYet | None:
        self._fetch()
        if ending := self._timeline.ending:
            running = self._deployment.running()
            if hosts := sorted({host for host, _ in ending if host in running}):
                return NotYet(", ".join(hosts))
        return None


def append(deployment: Deployment, kind: str, host: str, **details: Any) -> None:
    """Record something that was done to the cluster from outside."""
    # The engine may be on another machine, so the time comes from the cluster's clock.
    on = deployment.live_host()
    now = float(deployment.run(on, ["env", "FAKETIME=+0", "date", "+%s.%N"]).stdout)
    line = json.dumps({"v": VERSION, "time": now, "kind": kind, "host": host, **details})
    deployment.run(on, f"cat >>{PATH}", input=line.encode() + b"\n")
