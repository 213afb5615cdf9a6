"""Traces the calls that Slurm's own runtime/lua makes, as lua/observer.lua reports them."""

from _thread import get_ident

from slurmbed_runtime import errors, trace
from slurmbed_runtime.registry import LUA

_open: dict[int, tuple[str, str]] = {}
"""Each thread's running call, and its hook."""


def note(*words: bytes) -> bool:
    """Returns whether a hook is running."""
    kind, *details = (word.decode(errors="backslashreplace") for word in words)
    call, hook = _open.get(get_ident(), ("", ""))
    if kind == "log":
        trace.log(details[0], details[1], call)
    elif kind.startswith("enter "):
        hook, (digest, id, task) = kind.removeprefix("enter "), details
        call = trace.enter(LUA, hook, id or None, int(float(task)) if task else None, digest)
        _open[get_ident()] = call, hook
    elif _open.pop(get_ident(), None):
        trace.leave(call, *_outcome(hook, kind, details[0]))
    return get_ident() in _open


def execs() -> None:
    """The running hook is replacing the process. Should that fail, it returns once more."""
    if running := _open.get(get_ident()):
        trace.leave(running[0], None, exec=True)


def _outcome(hook: str, kind: str, detail: str) -> tuple[int, str | None]:
    """Return the code that Slurm gets, and what went wrong."""
    if kind == "error":
        code = errors.ERROR if hook == "run" else errors.ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR
        return code, detail
    if not detail:
        return errors.ERROR, "it returned a non-numeric value"
    number = float(detail)
    return int(number) if abs(number) < 2**31 else -(2**31), None
