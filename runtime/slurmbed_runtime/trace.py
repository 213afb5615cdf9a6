"""Appends to the cluster's trace: one JSON object a line, each with a single write."""

from __future__ import annotations

import posix
from _json import encode_basestring_ascii as _quote

try:
    from _slurmbed_ffi import ffi, lib
except ImportError:
    ffi = lib = None

VERSION = 1
PATH = "/var/lib/slurmbed/trace.jsonl"

program: str = ffi.string(lib.sb_program()).decode() if lib else ""
"""The name that records carry. A process outside the bridge sets its own."""

_host = posix.uname().nodename
_counter = iter(range(1, 1 << 62))


def write(kind: str, **fields: object) -> None:
    """Append a record, adding the time and who wrote it."""
    line = (
        f'{{"v":{VERSION},"time":{now():.6f},"kind":{_quote(kind)},"host":{_quote(_host)},'
        f'"program":{_quote(program)},"uid":{posix.getuid()},"pid":{posix.getpid()}'
    )
    for key, value in fields.items():
        line += f',"{key}":{_encode(value)}'
    data = (line + "}\n").encode()
    if lib:
        lib.sb_append(PATH.encode(), data, len(data))
    else:
        try:
            with open(PATH, "ab", buffering=0) as file:
                file.write(data)
        except OSError:
            pass  # A full disk or a job's `ulimit -f` must not fail a prolog that would pass.


def enter(runtime: str, hook: str, id: str | None, task_id: int | None, digest: str | None) -> str:
    """Record the start of a call. Return a name, unique in the cluster, that joins its records."""
    call = f"{_host}-{posix.getpid()}-{int(now() * 1e6):x}-{next(_counter)}"
    write("enter", call=call, runtime=runtime, hook=hook, id=id, task_id=task_id, digest=digest)
    return call


def leave(call: str, result: int | None, error: str | None = None, **how: bool) -> None:
    """Record the end of a call. One without a result has `skipped` or `exec` to say why."""
    write("return", call=call, result=result, **({"error": error} if error else {}), **how)


def log(level: str, message: str, call: str | None = None) -> None:
    write("log", level=level, message=message, **({"call": call} if call else {}))


def now() -> float:
    """Seconds since the epoch. Inside the bridge it is the real time, even under libfaketime."""
    if lib:
        seconds: float = lib.sb_now()
        return seconds
    from time import time

    return time()


def _encode(value: object) -> str:
    if type(value) is str:
        return _quote(value)
    if value is None:
        return "null"
    if value is True:
        return "true"
    if type(value) is int:
        return str(value)
    import json

    return json.dumps(value)
