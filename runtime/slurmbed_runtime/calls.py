"""Calls a hook: turns whatever it does into a Slurm code, and records that in the trace."""

from __future__ import annotations

from _thread import get_ident

from slurmbed_runtime import errors, trace
from slurmbed_runtime.plugin import Refused, Runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

LEVELS = ("error", "info", "verbose", "debug", "debug2", "debug3", "debug4")


class Undefined(Exception):
    """The optional hook turned out not to exist."""


class Failed(Refused):
    """A hook failed, and has logged why."""


class Calls:
    """`sink` writes a line, at one of LEVELS, to Slurm's log."""

    def __init__(self, sink: Callable[[str, str], None]) -> None:
        self._sink = sink
        self._current: dict[int, str] = {}
        self.raised = False
        """Whether the last call ended in an exception that the plugin did not mean."""

    def log(self, level: str, message: str) -> None:
        if level not in LEVELS:
            raise ValueError(f"{level!r} is not one of the log levels: {', '.join(LEVELS)}")
        self._sink(level, message)
        trace.log(level, message, self._current.get(get_ident()))

    def invoke(
        self,
        runtime: Runtime,
        hook: str,
        action: Callable[[], object],
        id: str | None = None,
        task_id: int | None = None,
    ) -> int:
        """Run `action` as one traced call of `hook`."""
        runtime._prepare()
        call = trace.enter(runtime.name, hook, id, task_id, runtime._digest)
        self._current[get_ident()] = call
        try:
            code, error = self._guarded(runtime, hook, action)
        except Undefined:
            trace.leave(call, None, skipped=True)
            return errors.SUCCESS
        finally:
            self._current.pop(get_ident(), None)
        trace.leave(call, code, error)
        return code

    def invoke_quietly(self, runtime: Runtime, hook: str, action: Callable[[], object]) -> int:
        """Like `invoke`, for what every process does: only a failure reaches the trace."""
        code, error = self._guarded(runtime, hook, action)
        if code:
            call = trace.enter(runtime.name, hook, None, None, runtime._digest)
            trace.leave(call, code, error)
        return code

    def execs(self) -> None:
        """The running hook is replacing the process. Should that fail, it returns once more."""
        if call := self._current.pop(get_ident(), None):
            trace.leave(call, None, exec=True)

    def _guarded(
        self, runtime: Runtime, hook: str, action: Callable[[], object]
    ) -> tuple[int, str | None]:
        self.raised = False
        try:
            return _code(action()), None
        except Undefined:
            raise
        except Failed as failure:
            return failure.code, str(failure)
        except Refused as refusal:
            self.log("error", f"{runtime.name}: {refusal}")
            return refusal.code, str(refusal)
        except BaseException as exception:
            summary, traceback = describe(exception)
            self.log("error", f"{runtime.name}: {hook}: {summary}")
            self.raised = True
            if hook == "run" and isinstance(exception, OSError) and exception.errno:
                return exception.errno, traceback
            return errors.ERROR, traceback


def describe(exception: BaseException) -> tuple[str, str]:
    """One line that names the plugin's file and line, and the whole traceback."""
    import traceback

    # A plugin's file is named without a folder: it exists only in the envelope.
    frames = traceback.extract_tb(exception.__traceback__)
    own = [f for f in frames if f.filename.endswith(".py") and "/" not in f.filename]
    place = f"{own[-1].filename}:{own[-1].lineno}: " if own else ""
    summary = f"{place}{type(exception).__name__}: {exception}"
    return summary, "".join(traceback.format_exception(exception))


def _code(result: object) -> int:
    if result is None:
        return errors.SUCCESS
    if not isinstance(result, int) or isinstance(result, bool) or not -(2**31) <= result < 2**31:
        raise TypeError(f"a hook must return None or a Slurm code, not {result!r}")
    return int(result)
