"""The Slurm process that this interpreter lives in: its log, its memory and its envelope."""

from __future__ import annotations

import posix

from _slurmbed_ffi import ffi, lib

from slurmbed_configless import envelope as envelopes
from slurmbed_runtime import trace
from slurmbed_runtime.calls import LEVELS, Calls, describe
from slurmbed_runtime.registry import Registry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

RUNTIME_VARIABLE = "SLURMBED_RUNTIME"
"""Carries a named runtime to slurmstepd, whose C reads and removes it."""
REFUSED = "!"
"""Its value for a step that slurmstepd is to fail at once."""
HET_VARIABLE = "SLURMBED_HET"
"""Carries what SPANK does not tell: `LEADER+OFFSET` in a het job, `+COMPONENT` in a het step."""

_LOG_LEVEL_ERROR = 2


def text(pointer: Any) -> str | None:
    return decode(ffi.string(pointer)) if pointer else None


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encode(value: str) -> bytes:
    return value.encode(errors="surrogateescape")


def strings(array: Any, count: int | None = None) -> list[str]:
    """A C array of strings, up to `count` or its NULL."""
    found: list[bytes] = []
    while array and len(found) != count and (pointer := array[len(found)]):
        found.append(ffi.string(pointer))
    return decode(b"\0".join(found)).split("\0") if found else []


def environment(array: Any, count: int | None = None) -> dict[str, str]:
    env: dict[str, str] = {}
    for entry in strings(array, count):
        name, equals, value = entry.partition("=")
        if name and equals:
            env.setdefault(name, value)
    return env


def new_strings(values: Sequence[str]) -> Any:
    """A NULL-terminated array that Slurm may free."""
    array = ffi.cast("char **", lib.sb_allocate((len(values) + 1) * ffi.sizeof("char *")))
    for position, value in enumerate(values):
        array[position] = lib.slurm_xstrdup(encode(value))
    return array


def new_environment(env: dict[str, str]) -> Any:
    return new_strings([f"{name}={value}" for name, value in env.items()])


def name_runtime(field: Any, name: str | None) -> None:
    """Tell Slurm's own interface, if it has one and so `field` is not NULL, of a choice."""
    if field:
        field[0] = lib.slurm_xstrdup(encode(name)) if name else ffi.NULL


def log(level: str, message: str) -> None:
    """Write to Slurm's log alone; `calls.log` also writes to the trace."""
    encoded = message.encode(errors="backslashreplace")
    lib.sb_log(_LOG_LEVEL_ERROR + LEVELS.index(level), encoded)


def warn(message: str) -> None:
    """Write to standard error, whatever the log's level, and to the trace."""
    trace.log("warning", message)
    try:
        posix.write(2, encode(f"{trace.program}: warning: {message}\n"))
    except OSError:
        pass


def log_crash(exception: BaseException) -> None:
    """Called by the C for an exception that reached it."""
    summary, traceback = describe(exception)
    log("error", f"slurmbed: {summary}")
    trace.log("error", traceback)


def envelope() -> envelopes.Envelope:
    """The envelope as it is now. A client whose slurm.conf includes none has an empty one."""
    global _last
    try:
        status = posix.stat(_envelope_path)
    except FileNotFoundError:
        if trace.program == "slurmstepd":
            raise
        return envelopes.Envelope(envelopes.pack({}, {}))
    version, last = (status.st_ino, status.st_size, status.st_ctime_ns), _last
    if last is None or last[0] != version:
        last = _last = version, envelopes.find(_envelope_path)
    return last[1]


def _compiled_runtimes() -> set[str]:
    names: set[str] = set()
    if lib.SB_SLURM_HAS_RUNTIMES:
        for folder in (text(lib.slurm_conf.plugindir) or "").split(":"):
            files = posix.listdir(folder) if posix.access(folder, posix.R_OK) else []
            names |= {one for one in files if one.startswith("runtime_") and one.endswith(".so")}
    return {name.removesuffix(".so").replace("_", "/", 1) for name in names}


_last: tuple[tuple[int, int, int], envelopes.Envelope] | None = None
_envelope_path = decode(ffi.string(lib.get_extra_conf_path(envelopes.NAME.encode())))

calls = Calls(log)
registry = Registry(
    trace.program, calls, envelope, text(lib.slurm_conf.cluster_name) or "", _compiled_runtimes
)
