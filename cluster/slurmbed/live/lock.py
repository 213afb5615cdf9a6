"""The lock that every change to a cluster takes. It lives in the cluster, so it binds everyone."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

import paramiko

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.engine import ssh
from slurmbed.engine.command import as_line
from slurmbed.engine.errors import Refused
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.live import sidecar
from slurmbed.live.containers import Containers
from slurmbed.live.shell import Shell
from slurmbed_images.protocol import Shared

_QUIET_WAIT = 3.0

_locks: "weakref.WeakSet[Lock]" = weakref.WeakSet()


class Lock:
    """A context in which no other thread, process or machine changes the cluster. It nests."""

    def __init__(self, containers: Containers, shell: Shell) -> None:
        self._containers, self._shell = containers, shell
        self._threads, self._depth = threading.RLock(), 0
        # It stays open between changes, as starting a program costs more than most of them.
        self._stream: ExecSocket | None = None
        _locks.add(self)

    def __enter__(self) -> None:
        self._threads.acquire()
        self._depth += 1
        try:
            if self._depth == 1:
                # A stream from earlier may have ended since.
                if not (self._take() or self._take()):
                    raise EngineError(f"cannot lock the cluster {self._containers.name!r}")
                self._containers.refresh()
        except BaseException:
            self.close()
            self.__exit__()
            raise

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._depth and (stream := self._stream):
            with contextlib.suppress(OSError):
                stream.sendall(b"\n")
        self._threads.release()

    @contextlib.contextmanager
    def sparing_controller(self) -> Iterator[None]:
        """Hold the lock for a change that leaves the controller's container running.

        Starting the sidecar takes as long as a reset. So until another change has done that, the
        lock's shell runs on the controller, where it locks the same file.
        """
        with self._threads:
            if self._depth or self._stream or not (channel := self._take_on_controller()):
                with self:
                    yield
                return
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                with contextlib.suppress(OSError, EOFError):
                    channel.close()

    def _take_on_controller(self) -> paramiko.Channel | None:
        """Return the channel that holds the lock. It never waits there, as a holder may kill it."""
        if sidecar.exists(self._containers):
            return None
        with (
            contextlib.suppress(
                ssh.Disconnected, Refused, OSError, paramiko.SSHException, EOFError
            ),
            contextlib.ExitStack() as release,
        ):
            connection = self._shell.connection("controller", "root")
            channel = release.enter_context(connection.open_session(timeout=ssh.PATIENCE))
            channel.settimeout(ssh.PATIENCE)
            channel.exec_command(f"exec {as_line(_command('-n'))}")
            channel.sendall(b"\n")
            if channel.recv(1) == b"\n" and not sidecar.exists(self._containers):
                release.pop_all()
                return channel
        return None

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.close()

    def _take(self) -> bool:
        if not (stream := self._stream):
            stream = self._stream = sidecar.execute(self._containers, _command())
        with contextlib.suppress(OSError):
            stream.settimeout(_QUIET_WAIT)
            stream.sendall(b"\n")
            try:
                granted = stream.recv(1)
            except TimeoutError:
                progress.say(f"waiting for another change to {self._containers.name!r}")
                stream.settimeout(None)
                granted = stream.recv(1)
            if granted:
                return True
        self.close()
        return False

    def leave_to_parent(self) -> None:
        """Keep a forked child from sharing its parent's turn, or holding it after its death."""
        if self._stream:
            self._stream.forget()
        self._shell.leave_to_parent()
        self._stream, self._threads, self._depth = None, threading.RLock(), 0


def _command(*options: str) -> list[str]:
    return ["bash", "-c", Path(__file__).with_suffix(".sh").read_text(), "", Shared.LOCK, *options]


def _after_fork() -> None:
    for lock in _locks:
        lock.leave_to_parent()


os.register_at_fork(after_in_child=_after_fork)
