"""The pretended host: answers the sandbox's questions, and writes down what the script does."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from slurmbed.check.protocol import Call, Reply, Run, World
from slurmbed.check.results import Effect, LogLine, Outcome
from slurmbed_runtime.lua import hooks, host

MAX_EVENTS = 10_000
MAX_BYTES = 32 << 20
# Reads as a word, a number, JSON and YAML, so that most code gets past it.
INVENTED = "1"

_POSITION = re.compile(r"(?:runtime\.lua:(\d+)|slurmbed/\w+:\d+): ")
_SLEEP = re.compile(r"(?:^|[;&]\s*)(?:/usr)?(?:/bin/)?sleep +(\d*\.?\d+)s?\s*(?:$|;|&&)")
# slurmstepd keeps these apart from its own environment, which is all that os.getenv sees.
_JOB_VARIABLE = re.compile(r"SLURM_(JOB|STEP|ARRAY|NTASKS|NNODES|PROCID|LOCALID|NODEID|SUBMIT)")
_compiled: dict[tuple[bytes, bytes], bytes] = {}


@cache
def _own_module(name: bytes) -> bytes:
    return Path(__file__).with_name("lua").joinpath(name.decode() + ".lua").read_bytes()


def _str(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def _bytes(value: str) -> bytes:
    return value.encode(errors="surrogateescape")


class Recorder:
    """Serves `host(request, ...)` for one Lua state; request NAME goes to the method _on_NAME."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._files = dict(world.files)
        self._env = dict(world.env)
        self._runs: list[Run] = []
        self._run = Run(None)
        self._started: float | None = None
        self._bytes = 0

    def begin(self, call: Call | None) -> Run:
        self._run = Run(call)
        self._runs.append(self._run)
        self._bytes = 0
        return self._run

    def start_clock(self) -> None:
        self._started = time.process_time()

    def cpu_seconds(self) -> float:
        started = self._started
        return 0 if started is None else time.process_time() - started

    def end(
        self,
        outcome: bytes,
        line: int | None,
        detail: bytes | None,
        number: float | None = None,
        instructions: int = 0,
        busy_line: int | None = None,
    ) -> None:
        """Close the current run. `detail` is the error message, or the result's type."""
        run = self._run
        run.cpu_seconds, self._started = self.cpu_seconds(), None
        run.outcome = cast(Outcome, outcome.decode())
        run.line, run.number, run.instructions = line, number, instructions
        run.busy_line = busy_line
        text = host.text(detail or b"")
        if run.outcome == "returned":
            run.type = text
        elif run.outcome == "error":
            while position := _POSITION.match(text):
                run.line = int(position[1]) if position[1] else run.line
                text = text[position.end() :]
            run.error = text

    def reply(self) -> Reply:
        return Reply(self._runs, replace(self._world, files=self._files, env=self._env))

    def abandon(self) -> Reply:
        """The reply for a script that is stuck where Lua cannot stop it."""
        self.end(b"endless", self._run.lines[-1] if self._run.lines else None, None)
        return replace(self.reply(), worker_exits=True)

    def serve(self, request: bytes, *args: Any) -> object:
        method: Callable[..., object] | None = getattr(self, "_on_" + request.decode(), None)
        return method(*args) if method else host.serve(self._log, request, *args)

    def _on_own_module(self, name: bytes, version: bytes) -> bytes:
        return _compiled.get((name, version)) or _own_module(name)

    def _on_own_compiled(self, name: bytes, version: bytes, code: bytes) -> None:
        _compiled[name, version] = code

    def _on_line(self, line: int) -> None:
        self._run.lines.append(line)

    def _on_unknown(self, name: bytes, line: int) -> None:
        self._run.unknown_names.setdefault(_str(name), line)

    def _on_changed(self, name: bytes, total: float) -> None:
        self._run.changed[_str(name)] = total

    def _on_function(self, name: bytes) -> None:
        self._run.functions.append(_str(name))

    def _on_overflow(self) -> bytes | None:
        if self._bytes > MAX_BYTES:
            return b"memory"
        return b"endless" if len(self._run.logs) + len(self._run.effects) > MAX_EVENTS else None

    def _log(self, level: str, text: str) -> None:
        self._bytes += len(text)
        self._run.logs.append(LogLine(level, text))

    def _on_effect(self, line: int | None, kind: bytes, target: bytes, *args: bytes) -> None:
        self._bytes += len(target) + sum(map(len, args))
        hook = self._run.call.hook if self._run.call else None
        self._run.effects.append(
            Effect(kind.decode(), _str(target), tuple(map(_str, args)), hook, line)
        )

    def _on_misled(self) -> None:
        self._run.misled = True

    def _on_now(self, slept: float) -> float:
        """A clock of its own for each run, so that two runs of one call see the same time."""
        self._run.slept_seconds += slept
        return self._world.now + self._run.slept_seconds

    def _on_uid(self) -> int:
        call = self._run.call
        return 0 if call and call.hook in ("setup", "cleanup") else 1000

    def _on_invent(self) -> bool:
        self._run.asked = True
        return self._world.invent

    def _on_foreign(self) -> None:
        self._run.foreign = self._run.misled = True

    def _on_file(self, path: bytes) -> tuple[bytes | None, bool]:
        """A file's content, and whether that is invented."""
        if _str(path) in self._files:
            content = self._files[_str(path)]
            return None if content is None else _bytes(content), False
        return (_bytes(INVENTED + "\n"), True) if self._on_invent() else (None, False)

    def _on_store(self, path: bytes, content: bytes | None) -> None:
        self._files[_str(path)] = None if content is None else _str(content)

    def _on_append(self, path: bytes, content: bytes) -> None:
        self._files[_str(path)] = (self._files.get(_str(path)) or "") + _str(content)

    def _on_getenv(self, name: bytes) -> bytes | None:
        if _str(name) in self._env:
            value = self._env[_str(name)]
            return None if value is None else _bytes(value)
        on_node = self._run.call and self._run.call.hook in hooks.REQUIRED
        if (on_node and _JOB_VARIABLE.match(_str(name))) or not self._on_invent():
            return None
        self._run.misled = True
        return _bytes(INVENTED)

    def _on_setenv(self, name: bytes, value: bytes | None) -> None:
        self._env[_str(name)] = None if value is None else _str(value)

    def _on_command(self, command: bytes) -> tuple[bytes, int, bool]:
        """A command's output and exit status, and whether the output is invented."""
        self._run.slept_seconds += sum(map(float, _SLEEP.findall(_str(command))))
        if _str(command) in self._world.commands:
            output, status = self._world.commands[_str(command)]
            return _bytes(output), status, False
        made_up = INVENTED + "\n" if self._on_invent() else ""
        return _bytes(made_up), self._world.command_status, True
