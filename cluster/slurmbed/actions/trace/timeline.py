"""From the trace's records to events: a hook's `enter` and `return` become one `call`."""

import json
from dataclasses import dataclass, field, fields
from typing import Any

VERSION = 1

Event = dict[str, Any]

_DECODER = json.JSONDecoder(parse_constant=str)
_RECORD_START = b'{"v":'
_DEEPEST = 20
_YEAR_3000 = 32_503_680_000
_ENDS_PROCESSES = ("kill", "reboot")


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


CALL_FIELDS = tuple(member.name for member in fields(Call))


class Timeline:
    def __init__(self) -> None:
        self.unfinished: dict[str, Event] = {}
        # When each slurmstepd, by host and pid, said that its cleanup is to come.
        self.ending: dict[tuple[str, int], float] = {}
        self.latest = 0.0
        self._events: list[Event] = []
        self._calls: dict[str, Event] = {}

    def feed(self, lines: bytes) -> list[Event]:
        """Take in whole lines, and return the events that they began or changed."""
        touched = {}
        for line in lines.split(b"\n"):
            if (entry := _parse(line)) is None:
                continue
            try:
                event = self._add(entry)
            except (KeyError, TypeError):
                continue
            if event is not None:
                touched[id(event)] = event
        return list(touched.values())

    def ordered(self) -> list[Event]:
        return in_order(self._events)

    def _add(self, entry: Event) -> Event | None:
        kind, host = entry["kind"], entry["host"]
        self.latest = max(self.latest, entry["time"])
        if kind == "ending":
            self.ending[host, entry["pid"]] = entry["time"]
            return None
        if kind == "return":
            return self._return(entry)
        if kind == "exited":
            return self._exited(entry)
        if kind in ("enter", "call"):
            entry = dict.fromkeys(CALL_FIELDS) | entry | {"kind": "call"}
            self.unfinished[entry["call"]] = self._calls[entry["call"]] = entry
        elif "call" in entry and (call := self._calls.get(entry["call"])):
            entry = {"id": call["id"], "hook": call["hook"], **entry}
        elif ends_processes(entry):
            self.ending = {key: at for key, at in self.ending.items() if key[0] != host}
            self.unfinished = {
                key: call for key, call in self.unfinished.items() if call["host"] != host
            }
        self._events.append(entry)
        return entry

    def _exited(self, entry: Event) -> Event | None:
        """Fail the call during which a slurmstepd ended."""
        process = entry["host"], entry["process"]
        self.ending.pop(process, None)
        for name, call in self.unfinished.items():
            if (call["host"], call.get("pid")) == process:
                return self._return({**entry, "call": name, "result": -1})
        return None

    def _return(self, entry: Event) -> Event:
        # A hook that execs returns first, and again if the exec fails.
        self.unfinished.pop(entry["call"], None)
        call = self._calls[entry["call"]]
        call["duration"] = round(entry["time"] - call["time"], 6)
        call |= {key: entry[key] for key in ("result", "exec", "error", "skipped") if key in entry}
        if call["hook"] == "cleanup":
            self.ending.pop((entry["host"], entry["pid"]), None)
        return call


def in_order(events: list[Event]) -> list[Event]:
    """Return copies by time, without the calls of hooks that the script does not define."""
    shown = (dict(event) for event in events if not event.get("skipped"))
    return sorted(shown, key=lambda event: event["time"])


def ends_processes(event: Event) -> bool:
    return event["kind"] == "fault" and event.get("fault") in _ENDS_PROCESSES


def _parse(line: bytes) -> Event | None:
    """Return a well-formed record. Any user can write to the trace, and anything at all."""
    # A record that a full disk cut short has the next one on its line.
    for start in dict.fromkeys((0, max(line.rfind(_RECORD_START), 0))):
        try:
            entry = _DECODER.decode(line[start:].decode(errors="replace"))
        except (ValueError, RecursionError):
            continue
        match entry:
            case {"v": int(version), "time": int() | float() as time, "kind": str(), "host": str()}:
                nests = line.count(b"{") + line.count(b"[") > _DEEPEST
                if version != VERSION or (nests and not _is_shallow(entry, _DEEPEST)):
                    continue
                del entry["v"]
                entry.pop("duration", None)
                return entry if 0 <= time < _YEAR_3000 else None
    return None


def _is_shallow(value: object, depth: int) -> bool:
    """What nests too deep would end each view of the trace in a RecursionError."""
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_shallow(item, depth - 1) for item in items)
