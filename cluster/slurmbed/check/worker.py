"""The process in which the checker runs Lua: pickled orders in, pickled results out."""

import importlib
import os
import pickle
import sys
import threading
import time
from functools import lru_cache
from typing import Any, NoReturn

from slurmbed.check.plugins import RUNTIME, Plugin
from slurmbed.check.protocol import WorkOrder, WorkResult
from slurmbed.check.recorder import Recorder
from slurmbed_runtime.lua import host

MEMORY_BYTES = 64 << 20
INSTRUCTIONS = 10_000_000
# Time spent inside C functions counts no instructions. CPU time does not grow on a busy machine.
CPU_SECONDS = 0.35

_COMPILE = b"""
local chunk, problem = (loadstring or load)(...)
return chunk and string.dump(chunk), problem
"""


class Worker:
    def __init__(self) -> None:
        self._sending = threading.Lock()
        self._busy = threading.Event()
        self._recorder: Recorder

    def serve(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            order = pickle.load(sys.stdin.buffer)
            self._recorder = Recorder(order.world)
            self._busy.set()
            _execute(order, self._recorder)
            with self._sending:
                self._busy.clear()
                _send(self._recorder.reply())

    def _watch(self) -> None:
        """Answer for a script that is stuck in a C function, and end the process."""
        while self._busy.wait():
            time.sleep(0.02)
            with self._sending:
                if self._recorder.cpu_seconds() > CPU_SECONDS:
                    _send(self._recorder.abandon())
                    os._exit(0)


def _execute(order: WorkOrder, recorder: Recorder) -> None:
    bytecode, problem = _compile(order.source, order.lua, order.plugin)
    if problem:
        recorder.begin(None).compiled = False
        recorder.end(b"error", None, problem)
        return
    if b"_yaml" in order.source:
        # Imported now, so that the script is not charged for it.
        importlib.import_module("yaml")
    state = _state(order.lua)
    load = state.execute(host.module(b"import"), recorder.serve, name=b"=slurmbed/import")
    file, cluster_name = order.plugin.file.encode(), order.world.cluster_name.encode()
    driver = load(b"driver")(recorder.serve, load, bytecode, file, cluster_name, INSTRUCTIONS)

    top = recorder.begin(None)
    recorder.end(*driver[b"load"](not order.calls))
    if not order.calls:
        driver[b"list_names"]()
    if top.outcome != "returned":
        return
    driver[b"list_functions"]()
    if order.watch_state:
        driver[b"watch_state"]()
    for call in order.calls:
        recorder.begin(call)
        step = None if call.id is None else call.id.encode()
        function = (order.plugin.prefix + call.hook).encode()
        first = dict(call.given).get("user_id", step)
        recorder.end(*driver[b"call"](function, first, call.task_id))


@lru_cache(maxsize=8)
def _compile(source: bytes, lua: str, plugin: Plugin) -> Any:
    """Return the script's bytecode and None, or None and its syntax error."""
    path = plugin.file if plugin == RUNTIME else f"/etc/slurm/{plugin.file}"
    chunk = host.chunk(source, skips_bom=lua != "5.1")
    return _state(lua).execute(_COMPILE, chunk, f"@{path}".encode())


def _state(lua: str) -> Any:
    return importlib.import_module("lupa.lua" + lua.replace(".", "")).LuaRuntime(
        encoding=None,
        register_eval=False,
        register_builtins=False,
        attribute_filter=_no_attributes,
        unpack_returned_tuples=True,
        max_memory=MEMORY_BYTES,
    )


def _no_attributes(*_: object) -> NoReturn:
    raise AttributeError("a script may not look inside Python objects")


def _send(reply: WorkResult) -> None:
    pickle.dump(reply, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    Worker().serve()
