"""The checker's end of the worker process.

Lua runs in a process of its own because nothing else can stop a loop inside a C function.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading

from slurmbed.base.errors import SlurmbedError
from slurmbed.check.protocol import WorkOrder, WorkResult


class _Sandbox:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: subprocess.Popen[bytes] | None = None
        self._owner = 0
        atexit.register(self._stop)

    def run(self, order: WorkOrder) -> WorkResult:
        with self._lock:
            worker = self._running()
            assert worker.stdin and worker.stdout
            try:
                pickle.dump(order, worker.stdin)
                worker.stdin.flush()
                reply: WorkResult = pickle.load(worker.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                reason = self._stop() or "it crashed"
                raise SlurmbedError(f"Lua {order.lua} gave no answer: {reason}") from None
            except BaseException:
                self._stop()
                raise
            if reply.worker_exits:
                self._stop()
            return reply

    def _running(self) -> subprocess.Popen[bytes]:
        if self._worker is None or self._owner != os.getpid() or self._worker.poll() is not None:
            self._stop()
            self._owner = os.getpid()
            self._worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "slurmbed.check.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        return self._worker

    def _stop(self) -> str:
        """End the worker, unless a fork's parent owns it. Return the last line of its errors."""
        worker, self._worker = self._worker, None
        if worker is None or self._owner != os.getpid():
            return ""
        worker.kill()
        with contextlib.suppress(OSError), worker:
            assert worker.stderr
            return worker.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        return ""


run = _Sandbox().run
