"""The pretended host: answers the sandbox's questions, and writes down what the script does."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from slurmbed.base.text import decode, encode
from slurmbed.check.protocol import Execution, HookCall, WorkResult, World
from slurmbed.check.results import Effect, Ending, LogLine
from slurmbed.check.submit.records import HookArguments
from slurmbed_runtime.lua import hooks, host

MAX_EVENTS = 10_000
MAX_BYTES = 32 << 20
# Reads as a word, a number, JSON and YAML, so that most code gets past it.
INVENTED = "1"

_POSITION = re.compile(r"(?:(?:runtime|/etc/slurm/\w+)\.lua:(\d+)|slurmbed/\w+:\d+): ")
_SLEEP = re.compile(r"(?:^|[;&]\s*)(?:/usr)?(?:/bin/)?sleep +(\d*\.?\d+)s?\s*(?:$|;|&&)")
# slurmstepd keeps these apart from its own environment, which is all that os.getenv sees.
_JOB_VARIABLE = re.compile(r"SLURM_(JOB|STEP|ARRAY|NTASKS|NNODES|PROCID|LOCALID|NODEID|SUBMIT)")
_MODULES = {path.stem: path.read_bytes() for path in Path(__file__).parent.glob("lua/*.lua")}


class Recorder:
    """Serves `host(request, ...)` for one Lua state; request NAME goes to the method _on_NAME."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._files = dict(world.files)
        self._env = dict(world.env)
        self._runs: list[Execution] = []
        self._run = Execution(None)
        self._started: float | None = None
        self._bytes = 0
        records = self._records = HookArguments(self._on_invent)
        self._on_get, self._on_set = records.get, records.set
        self._on_partitions, self._on_as_json = records.partitions, records.as_json

    def begin(self, call: HookCall | None) -> Execution:
        self._run = Execution(call)
        self._runs.append(self._run)
        self._bytes = 0
        if call and call.request:
            self._records.begin(self._run, call)
        self._started = time.process_time()
        return self._run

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
        run.outcome = cast(Ending, outcome.decode())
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

    def reply(self) -> WorkResult:
        return WorkResult(self._runs, replace(self._world, files=self._files, env=self._env))

    def abandon(self) -> WorkResult:
        """Return the reply for a script that is stuck where Lua cannot stop it."""
        self.end(b"endless", self._run.lines[-1] if self._run.lines else None, None)
        return replace(self.reply(), worker_exits=True)

    def serve(self, request: bytes, *args: Any) -> object:
        method: Callable[..., object] | None = getattr(self, "_on_" + request.decode(), None)
        return method(*args) if method else host.serve(self._log, request, *args)

    def _on_module(self, name: bytes, version: bytes) -> bytes:
        """Return a module of the checker's or else of the runtime's, compiled if it has been."""
        return host.modules.get((name, version)) or _MODULES.get(name.decode()) or host.module(name)

    def _on_line(self, line: int) -> None:
        self._run.lines.append(line)

    def _on_unknown(self, name: bytes, line: int) -> None:
        self._run.unknown_names.setdefault(decode(name), line)

    def _on_changed(self, name: bytes, total: float) -> None:
        self._run.changed[decode(name)] = total

    def _on_name(self, name: bytes) -> None:
        self._run.names.add(decode(name))

    def _on_function(self, name: bytes) -> None:
        self._run.functions.append(decode(name))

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
            Effect(kind.decode(), decode(target), tuple(map(decode, args)), hook, line)
        )

    def _on_misled(self) -> None:
        self._run.misled = True

    def _on_guessed(self) -> None:
        self._run.guessed = True

    def _on_now(self, slept: float) -> float:
        """Return the time. Each run has its own clock, so two runs of one call see the same."""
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
        """Return a file's content, and whether that is invented."""
        if decode(path) in self._files:
            content = self._files[decode(path)]
            return None if content is None else encode(content), False
        return (encode(INVENTED + "\n"), True) if self._on_invent() else (None, False)

    def _on_store(self, path: bytes, content: bytes | None) -> None:
        self._files[decode(path)] = None if content is None else decode(content)

    def _on_append(self, path: bytes, content: bytes) -> None:
        self._files[decode(path)] = (self._files.get(decode(path)) or "") + decode(content)

    def _on_getenv(self, name: bytes) -> bytes | None:
        if decode(name) in self._env:
            value = self._env[decode(name)]
            return None if value is None else encode(value)
        on_node = self._run.call and self._run.call.hook in hooks.REQUIRED
        if (on_node and _JOB_VARIABLE.match(decode(name))) or not self._on_invent():
            return None
        self._run.misled = True
        return encode(INVENTED)

    def _on_setenv(self, name: bytes, value: bytes | None) -> None:
        self._env[decode(name)] = None if value is None else decode(value)

    def _on_command(self, command: bytes) -> tuple[bytes, int, bool]:
        """Return a command's output and exit status, and whether the output is invented."""
        self._run.slept_seconds += sum(map(float, _SLEEP.findall(decode(command))))
        if decode(command) in self._world.commands:
            output, status = self._world.commands[decode(command)]
            return encode(output), status, False
        made_up = INVENTED + "\n" if self._on_invent() else ""
        return encode(made_up), self._world.command_status, True
