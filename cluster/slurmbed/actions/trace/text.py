"""Events in words, for a terminal and for the timeline's page."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime

from slurmbed.actions.trace.timeline import Event
from slurmbed.base.text import plain
from slurmbed.report.units import duration

_ESLURM_NOT_SUPPORTED = 2036
_COMMON = ("time", "kind", "host", "program", "uid", "pid", "call", "id")


def render(events: Iterable[Event], host_width: int = 10) -> str:
    """Return a line for each event. Further lines of a message are indented under its first."""
    lines = []
    for event in events:
        host, kind, id = (plain(event.get(key) or "-") for key in ("host", "kind", "id"))
        head = f"{clock(event['time'])}  {host:{host_width}}  {kind:8}  {id:9}  "
        first, *rest = describe(event).rstrip("\n").split("\n")
        lines += [head + plain(first), *(" " * len(head) + plain(line) for line in rest)]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def clock(time: float) -> str:
    """Return the time of day in UTC, which the daemons' logs use too."""
    return datetime.fromtimestamp(time, UTC).strftime("%H:%M:%S.%f")[:-3]


def failed(event: Event) -> bool:
    if event["kind"] == "log":
        return event.get("level") == "error"
    if event["kind"] != "call":
        return False
    # From `run`, that code asks Slurm to start the task itself.
    declined = event["hook"] == "run" and event["result"] == _ESLURM_NOT_SUPPORTED
    return bool(event["error"] or (event["result"] and not declined))


def describe(event: Event) -> str:
    """Say what happened, leaving out when, where and to which job."""
    match event:
        case {"kind": "call"}:
            return _call(event)
        case {"kind": "log", "level": level, "message": message}:
            return f"{level}: {message}"
        case {"kind": "publish" | "stage", "files": list(files)}:
            script = f"runtime.lua {_short(event.get('digest') or 'removed')}"
            names = (script if name == "runtime.lua" else str(name) for name in files)
            parts = [", ".join(names) or "no change"]
            if isinstance(stale := event.get("stale"), list) and stale:
                parts.append(f"stale: {', '.join(map(str, stale))}")
            return "; ".join(parts)
        case {"kind": "received", "event": {"event": name}, "port": port}:
            return f"{name}, by the subscriber on port {port}"
        case {"kind": "feed", "event": name, "state": state, "inferred": inferred}:
            return f"{name}{' (inferred)' if inferred else ''}" + (f": {state}" if state else "")
        case {"kind": "add-node"}:
            return "joined the cluster"
        case {"message": message}:
            return str(message)
    rest = {key: value for key, value in event.items() if key not in _COMMON}
    return " ".join(f"{key}={json.dumps(value)}" for key, value in rest.items())


def _call(call: Event) -> str:
    task = "" if call["task_id"] is None else f" task {call['task_id']}"
    if call["result"] is None:
        outcome = "exec'd the task" if call.get("exec") else "has not returned"
    elif failed(call):
        outcome = f"FAILED with {call['result']}" if call["result"] else "FAILED"
    else:
        outcome = "ok"
    version = f" {_short(call['digest'])}" if call["digest"] else ""
    details = [f"{call['runtime']}{version}", f"{call['program']} as uid {call['uid']}"]
    if "duration" in call:
        details.append(duration(call["duration"], precise=True))
    error = f"\n{call['error']}" if call["error"] else ""
    return f"{call['hook']}{task}: {outcome} ({', '.join(details)}){error}"


def _short(digest: object) -> str:
    return str(digest)[:8]
