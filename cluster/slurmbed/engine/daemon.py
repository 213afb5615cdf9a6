"""An engine's process that slurmbed starts, and that outlives it."""

import contextlib
import os
import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from slurmbed.base.errors import EngineError, WaitTimeout
from slurmbed.base.local_state import file_lock
from slurmbed.base.waiting import NotYet, wait_for

SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


class EngineDaemon(ABC):
    """`folder` has its log, and `run` its socket. Its command line names something in `run`."""

    def __init__(self, program: str, folder: Path, run: Path, socket_name: str) -> None:
        self.program, self.folder, self._run = program, folder, run
        self._socket, self._log = run / socket_name, folder / f"{program}.log"
        self.url = f"unix://{self._socket}"

    @abstractmethod
    def pid(self) -> int | None:
        """Return the process's id, if it runs."""

    @abstractmethod
    def _spawn(self) -> "subprocess.Popen[bytes]": ...

    def start(self) -> str:
        """Start it unless it runs, and return its address."""
        with file_lock(self.folder / "lock"):
            process = None if self.pid() else self._spawn()

            def answers() -> NotYet | None:
                if process and process.poll() is not None:
                    lines = self._log.read_text(errors="replace").splitlines()
                    raise EngineError(f"{self.program} did not start:\n" + "\n".join(lines[-8:]))
                return None if self._pings() else NotYet(f"no answer at {self.url}")

            wait_for(self.program, answers, 120, f"See {self._log}")
        return self.url

    def stop(self) -> bool:
        """Return whether it was running."""
        if (pid := self.pid()) is None:
            return False
        try:
            self._end(pid, signal.SIGTERM)
        except WaitTimeout:
            # One that is wedged may not even end. Its next start clears up after it.
            self._end(pid, signal.SIGKILL)
        return True

    def _end(self, pid: int, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
            os.kill(pid, signal.SIGCONT)
        awaited = f"{self.program} to stop"
        wait_for(awaited, lambda: NotYet(f"pid {pid}") if self._is_own(pid) else None, 45)

    def _detach(self, *arguments: str | Path) -> "subprocess.Popen[bytes]":
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                # dockerd runs itself anew several times for each container, and by default spends a
                # third of each start on collecting garbage.
                env={"GOGC": "400", **os.environ, "PATH": SEARCH_PATH},
                start_new_session=True,
            )

    def _is_own(self, pid: int) -> bool:
        with contextlib.suppress(OSError):
            return os.fsencode(self._run) in Path(f"/proc/{pid}/cmdline").read_bytes()
        return False

    @contextlib.contextmanager
    def _connection(self) -> Iterator[socket.socket]:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(self._socket))
            yield connection

    def _pings(self) -> bool:
        with contextlib.suppress(OSError), self._connection() as connection:
            connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
            return b" 200 " in connection.recv(64)
        return False
