"""prep/script: the site's own scripts, run as Slurm runs them at each point."""

import os
import signal
from collections.abc import Mapping, Sequence
from functools import partial

from slurmbed_runtime.prep import children
from slurmbed_runtime.prep.outcome import Outcome
from slurmbed_runtime.prep.settings import TASK_EPILOG, TASK_PROLOG, Point

_GLOB_ERR = 1


def call(
    point: Point, paths: Sequence[str], env: Mapping[str, str], timeout: float | None
) -> Outcome:
    if point is TASK_PROLOG:
        return _task_prolog(paths[0], env)
    if point is TASK_EPILOG:
        (ended,) = children.run([partial(_execute, paths[0], env)], None, capture=False)
        return Outcome(abs(ended.code), error=_failure(paths[0], ended))
    if point.program == "slurmd":
        return _on_node(paths, env, timeout)
    return _on_controller(paths, env, timeout)


def unrunnable(path: str) -> str | None:
    """Return why Slurm would not even start a script."""
    if not path.startswith("/"):
        return f"{path} is not an absolute path"
    if not os.access(path, os.R_OK | os.X_OK):
        return f"{path} is missing or not executable"
    return None


def expand(pattern: str) -> list[str]:
    """Return a pattern's matches in Slurm's order, which is the reverse of glob(3)'s."""
    if not set(pattern) & set("*?[\\"):
        return [pattern] if os.path.lexists(pattern) else []
    # Python's glob knows neither [^a] nor [[:digit:]], and sorts folder by folder.
    import ctypes

    class Matches(ctypes.Structure):
        _fields_ = (
            ("count", ctypes.c_size_t),
            ("paths", ctypes.POINTER(ctypes.c_char_p)),
            ("rest", ctypes.c_void_p * 16),
        )

    libc, matches = ctypes.CDLL(None), Matches()
    failed = libc.glob(os.fsencode(pattern), _GLOB_ERR, None, ctypes.byref(matches))
    found = [] if failed else [os.fsdecode(path) for path in matches.paths[: matches.count]]
    libc.globfree(ctypes.byref(matches))
    return found[::-1]


def _on_node(patterns: Sequence[str], env: Mapping[str, str], timeout: float | None) -> Outcome:
    """Run the scripts in turn until one fails, and none unless every pattern matches."""
    paths: list[str] = []
    for pattern in patterns:
        if not (matches := expand(pattern)):
            return _logged(1, b"", f"no file matches {pattern}")
        paths += matches
    output = b""
    for path in paths:
        if reason := unrunnable(path):
            return _logged(1, output, reason)
        (ended,) = children.run([partial(_execute, path, env)], timeout)
        output += ended.output
        if ended.code:
            return _logged(abs(ended.code), output, _failure(path, ended))
    return _logged(0, output, None)


def _on_controller(paths: Sequence[str], env: Mapping[str, str], timeout: float | None) -> Outcome:
    """Run all at once. slurmctld takes any signal but its own timeout's for a cancellation."""
    ends = children.run([partial(_execute, path, env) for path in paths], timeout)
    output = b"".join(ended.output for ended in ends)
    for path, ended in zip(paths, ends, strict=True):
        if ended.code > 0 or (ended.code and ended.timed_out):
            return _logged(abs(ended.code), output, _failure(path, ended))
    return _logged(0, output, None)


def _task_prolog(path: str, env: Mapping[str, str]) -> Outcome:
    """Run it, and give Slurm its output as it is, even after a failure, but not after a signal."""
    if reason := unrunnable(path):
        return Outcome(1, error=reason)
    (ended,) = children.run([partial(_execute, path, env)], None)
    if ended.code < 0:
        return Outcome(1, error=_failure(path, ended))
    return Outcome(ended.code, ended.output.partition(b"\0")[0], error=_failure(path, ended))


def _logged(status: int, output: bytes, error: str | None) -> Outcome:
    remark = os.fsencode(f"prep/script: {error}\n") if error else b""
    return Outcome(status, output + remark, output, error)


def _failure(path: str, ended: children.Ended) -> str | None:
    return f"{path} {ended.describe()}" if ended.code else None


def _execute(path: str, env: Mapping[str, str]) -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(path, [path], env)
