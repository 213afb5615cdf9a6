"""`Script`, the way in to the checker."""

import os
import time
from collections.abc import Mapping
from typing import Self

from slurmbed.base.errors import SpecError, unknown
from slurmbed.base.text import encode, read_bytes
from slurmbed.check import plugins, sandbox, verdict
from slurmbed.check.protocol import Execution, HookCall, WorkOrder, World
from slurmbed.check.results import HookResult, Report
from slurmbed.check.rules.calls import RUNAWAY
from slurmbed.lua import Chunk
from slurmbed.report.finding import LUA_VERSIONS
from slurmbed_runtime import errors
from slurmbed_runtime.lua import hooks, host

_LARGEST = 16 << 20


class Script:
    """A runtime.lua, job_submit.lua or cli_filter.lua, told apart by its name or else its hooks.

    It runs in a sandbox: its effects are recorded, and none is carried out.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            source = read_bytes(path, _LARGEST)
        except OSError as error:
            raise SpecError(f"cannot read {path}: {error.strerror}") from None
        self._take(source, os.fspath(path))

    @classmethod
    def from_source(cls, source: str | bytes, name: str | None = None) -> Self:
        """Take the script's text. `name` stands for its file, by default under Slurm's name."""
        self = cls.__new__(cls)
        self._take(encode(source), name)
        return self

    def _take(self, source: bytes, name: str | None) -> None:
        if len(source) > _LARGEST:
            raise SpecError(f"{name or 'the script'} is larger than {_LARGEST >> 20} MB")
        if host.chunk(source, skips_bom=True).startswith(b"\x1b"):
            raise SpecError(f"{name or 'the script'} is precompiled; check its source")
        self._source = Chunk(source)
        self._plugin = plugins.recognise(name or "", self._source)
        self._name = name or self._plugin.file

    def check(self) -> Report:
        """Load the script on each Lua, call each hook in many ways, and report."""
        return verdict.check(self._source, self._name, self._plugin)

    def call(
        self,
        hook: str,
        id: str | None = None,
        task_id: int | None = None,
        *,
        lua: str = "5.1",
        files: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        commands: Mapping[str, str | tuple[str, int]] | None = None,
        now: float | None = None,
        cluster_name: str = World.cluster_name,
    ) -> HookResult:
        """Call one hook in a fresh state, as Slurm does.

        Only the given `files` and `env` exist. `commands` maps a command line to its output, or
        to its output and exit status; any other command succeeds and prints nothing.
        """
        if self._plugin != plugins.RUNTIME:
            raise SpecError(f"{self._name} is a {self._plugin.file}; call() is for a runtime.lua")
        if hook not in self._plugin.hooks:
            raise SpecError(unknown("hook", hook, self._plugin.hooks))
        if lua not in LUA_VERSIONS:
            raise SpecError(f"lua is one of {', '.join(map(repr, LUA_VERSIONS))}, not {lua!r}")
        if not isinstance(id, str | None) or not isinstance(task_id, int | None):
            raise SpecError(f"an id is a string and a task id an integer, not {id!r}, {task_id!r}")
        world = World(
            now=int(time.time() if now is None else now),
            files=dict(files or {}),
            env=dict(env or {}),
            commands={
                line: (answer, 0) if isinstance(answer, str) else answer
                for line, answer in (commands or {}).items()
            },
            cluster_name=cluster_name,
        )
        reply = sandbox.run(WorkOrder(self._source.raw, lua, world, (HookCall(hook, id, task_id),)))
        top, last = reply.runs[0], reply.runs[-1]
        if refusal := _refusal(top):
            reply.runs[1:], last = [], top
            top.outcome, top.error = "error", refusal
        result, error = _result(last)
        return HookResult(
            outcome=last.outcome,
            result=result,
            error=error,
            line=last.line,
            logs=tuple(line for run in reply.runs for line in run.logs),
            effects=tuple(effect for run in reply.runs for effect in run.effects),
            files={path: text for path, text in reply.world.files.items() if text is not None},
        )


def _refusal(top: Execution) -> str | None:
    """Return why Slurm would refuse a script whose top level ran to its end."""
    if top.outcome != "returned":
        return None
    if top.code:
        return f"returned {top.code} on load"
    missing = [hook for hook in hooks.REQUIRED if hooks.PREFIX + hook not in top.functions]
    return f"missing required function {hooks.PREFIX}{missing[0]}" if missing else None


def _result(run: Execution) -> tuple[int | None, str | None]:
    """Return the code that Slurm gets, and what went wrong."""
    match run.outcome:
        case "returned" if run.code is None:
            return errors.ERROR, f"returned a non-numeric value ({run.type})"
        case "error" if run.call and run.call.hook != "run":
            return errors.ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR, run.error
        case "error":
            return errors.ERROR, run.error
        case "endless" | "memory":
            return None, RUNAWAY[run.outcome]
    return run.code, None
