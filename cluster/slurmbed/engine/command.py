"""Run one command over an ssh connection: input, output, exit status, timeout and Ctrl-C."""

import contextlib
import io
import os
import selectors
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO

import paramiko

from slurmbed.base.errors import SpecError
from slurmbed.base.text import encode
from slurmbed.engine.ssh import PATIENCE, loss
from slurmbed_images.protocol import Script

Command = str | Sequence[str | os.PathLike[str]]

_CHUNK = 1 << 20
# One argument of a Linux program holds 128 kB, and quoting can double a line.
_LONGEST_LINE = 120_000
# srun takes one SIGINT as a question, and two within a second as an order.
_ON_INTERRUPT = (("INT", 0.3), ("INT", 3.0), ("TERM", 2.0), ("KILL", 2.0))
_ON_TIMEOUT = (("TERM", 2.0), ("KILL", 2.0))


def batches(hosts: Sequence[str]) -> list[Sequence[str]]:
    """Cut names into lists that fit in a command. Linux takes 128 KiB for the shell's one line."""
    return [hosts[first : first + 1000] for first in range(0, len(hosts), 1000)]


def as_line(command: Command, env: Mapping[str, str] | None = None, cwd: str | None = None) -> str:
    """Return a line for bash. A string is one already; a list's items stay as they are."""
    line = command if isinstance(command, str) else shlex.join(map(str, command))
    if not line.strip() or "\0" in line:
        raise SpecError("a command cannot be empty or hold a NUL")
    settings = [
        f"export {shlex.quote(f'{key}={value}')} || exit" for key, value in (env or {}).items()
    ]
    if cwd is not None:
        settings.append(f"cd -- {shlex.quote(os.fspath(cwd))} || exit")
    return "; ".join([*settings, line])


@contextlib.contextmanager
def talking_to(transport: paramiko.Transport, host: str) -> Iterator[None]:
    try:
        yield
    except (paramiko.SSHException, EOFError, ConnectionError) as error:
        reason = str(error) or "it closed"
        raise loss(transport, f"lost the connection to {host}: {reason}") from None


class Process:
    """A command on a host, in a process group of its own."""

    def __init__(
        self,
        transport: paramiko.Transport,
        host: str,
        line: str,
        stdin: bytes | IO[bytes] | None,
        stdout: IO[bytes],
        stderr: IO[bytes],
    ) -> None:
        self._transport, self._host = transport, host
        self._stdout, self._stderr = stdout, stderr
        self._group = b""
        request = encode(f". {Script.SESSION} {shlex.quote(line)}")
        if len(request) > _LONGEST_LINE:
            raise SpecError(f"a command has at most {_LONGEST_LINE} bytes; pass data as input")
        with talking_to(transport, host):
            self._channel = transport.open_session(timeout=PATIENCE)
            self._channel.exec_command(request)
        if stdin is None:
            self._close_input()
        else:
            source = io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin
            threading.Thread(target=self._feed, args=(source,), daemon=True).start()

    def finish(
        self, timeout: float | None, overdue: Callable[[], None] | None = None
    ) -> int | None:
        """Pass output on until the command ends, and return its status: None if it timed out.

        A timeout or Ctrl-C ends the command too. `overdue` can look at what is stuck first.
        """
        try:
            if not self._pump(timeout):
                if overdue:
                    overdue()
                self._end(_ON_TIMEOUT)
                return None
        except KeyboardInterrupt:
            self._end(_ON_INTERRUPT)
            raise
        except BrokenPipeError:
            self._signal("TERM")
            raise
        finally:
            self._channel.close()
        status = self._channel.recv_exit_status()
        if status < 0 and not self._transport.is_active():
            raise loss(self._transport, f"{self._host} went away while a command ran")
        # Only SIGKILL ends the shell that would have reported the status.
        return 128 + 9 if status < 0 else status

    def _pump(self, timeout: float | None) -> bool:
        channel = self._channel
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        with selectors.DefaultSelector() as selector:
            selector.register(channel, selectors.EVENT_READ)
            while True:
                ended = channel.eof_received or channel.closed
                moved = self._move_output()
                left = deadline - time.monotonic()
                if ended and not moved and channel.status_event.wait(min(max(left, 0), 0.1)):
                    return True
                if left <= 0:
                    return False
                if not moved and not ended:
                    selector.select(min(left, 0.1))

    def _move_output(self) -> bool:
        channel = self._channel
        output = channel.recv(_CHUNK) if channel.recv_ready() else b""
        errors = channel.recv_stderr(_CHUNK) if channel.recv_stderr_ready() else b""
        moved = bool(output or errors)
        if not self._group.endswith(b"\n"):
            first, newline, output = output.partition(b"\n")
            self._group += first + newline
        for data, sink in ((output, self._stdout), (errors, self._stderr)):
            if data:
                sink.write(data)
                sink.flush()
        return moved

    def _end(self, steps: Sequence[tuple[str, float]]) -> None:
        for name, grace in steps:
            self._signal(name)
            if self._pump(grace):
                return

    def _signal(self, name: str) -> None:
        if (group := self._group.strip()).isdigit():
            with contextlib.suppress(paramiko.SSHException, EOFError, OSError):
                channel = self._transport.open_session(timeout=5)
                channel.exec_command(f"kill -s {name} -- -{int(group)}")
                channel.status_event.wait(5)
                channel.close()

    def _feed(self, source: IO[bytes]) -> None:
        read = getattr(source, "read1", source.read)
        # A command need not read all its input.
        with contextlib.suppress(OSError, EOFError, ValueError):
            while data := read(_CHUNK // 16):
                self._channel.sendall(data)
        self._close_input()

    def _close_input(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            self._channel.shutdown_write()
