"""The process in which the checker runs Lua: pickled orders in, pickled results out."""

import importlib
import os
import pickle
import sys
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

from slurmbed.check.protocol import WorkOrder, WorkResult
from slurmbed.check.recorder import Recorder
from slurmbed_runtime.lua import host

MEMORY_BYTES = 64 << 20
INSTRUCTIONS = 10_000_000
# Time spent inside C functions counts no instructions. CPU time does not grow on a busy machine.
CPU_SECONDS = 0.35

_DRIVER = Path(__file__).with_name("lua").joinpath("driver.lua").read_bytes()


def _no_attributes(*_: object) -> NoReturn:
    raise AttributeError("a script may not look inside Python objects")


class Worker:
    def __init__(self) -> None:
        self._sending = threading.Lock()
        self._busy = threading.Event()
        self._recorder: Recorder | None = None
        self._drivers: dict[str, bytes] = {}
        self._scripts: dict[tuple[str, str], tuple[bytes, bytes]] = {}

    def serve(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            reply = self._answer(pickle.load(sys.stdin.buffer))
            with self._sending:
                self._busy.clear()
                self._recorder = None
                _send(reply)

    def _watch(self) -> None:
        while self._busy.wait():
            time.sleep(0.02)
            with self._sending:
                recorder = self._recorder
                if recorder and recorder.cpu_seconds() > CPU_SECONDS:
                    _send(recorder.abandon())
                    os._exit(0)

    def _answer(self, order: WorkOrder) -> WorkResult:
        if b"_yaml" in order.source:
            # Imported now, so that the script is not charged for it.
            importlib.import_module("yaml")
        state = importlib.import_module("lupa.lua" + order.lua.replace(".", "")).LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            attribute_filter=_no_attributes,
            unpack_returned_tuples=True,
            max_memory=MEMORY_BYTES,
        )
        recorder = Recorder(order.world)
        driver = state.execute(
            self._drivers.get(order.lua, _DRIVER),
            recorder.serve,
            order.world.cluster_name.encode(),
            INSTRUCTIONS,
            order.plugin.file.encode(),
            name=b"=slurmbed/driver",
        )
        if order.lua not in self._drivers:
            self._drivers[order.lua] = driver[b"bytecode"]()
        top = recorder.begin(None)
        if problem := self._compile(driver, order):
            top.compiled = False
            recorder.end(b"error", None, problem)
            return recorder.reply()

        recorder.start_clock()
        self._recorder = recorder
        self._busy.set()
        recorder.end(*driver[b"load"](not order.calls))
        top.undefined = [name for name in order.names if not driver[b"exists"](name.encode())]
        if not order.calls:
            top.slurm_names = driver[b"slurm_names"]().decode(errors="replace").split()
        if top.outcome == "returned":
            driver[b"list_functions"]()
            if order.watch_state:
                driver[b"watch_state"]()
            for call in order.calls:
                recorder.begin(call)
                recorder.start_clock()
                step = None if call.id is None else call.id.encode()
                function = (order.plugin.prefix + call.hook).encode()
                first = dict(call.given).get("user_id", step)
                recorder.end(*driver[b"call"](function, first, call.task_id))
        return recorder.reply()

    def _compile(self, driver: Any, order: WorkOrder) -> bytes | None:
        """Give the driver the script. Return the syntax error, if there is one."""
        key = order.lua, order.plugin.file
        source, bytecode = self._scripts.get(key, (None, None))
        if source == order.source:
            driver[b"compile"](bytecode)
            return None
        chunk = host.chunk(order.source, skips_bom=order.lua != "5.1")
        if chunk.startswith(b"\x1b"):
            return b"a precompiled chunk cannot be checked"
        problem: bytes | None = driver[b"compile"](chunk)
        if not problem:
            self._scripts[key] = order.source, driver[b"script_bytecode"]()
        return problem


def _send(reply: WorkResult) -> None:
    pickle.dump(reply, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    Worker().serve()
