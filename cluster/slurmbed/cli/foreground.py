"""Run a command on a host as if it were local: with our input, output and terminal."""

import contextlib
import io
import os
import selectors
import shutil
import signal
import sys
import termios
import tty
from collections.abc import Iterator, Sequence

import paramiko

from slurmbed.api.host import Host
from slurmbed.engine.command import as_line
from slurmbed.engine.terminal import open_pty

# What ssh exits with when the connection is lost.
_DISCONNECTED = 255


def run(host: Host, argv: Sequence[str], user: str, timeout: float | None = None) -> int:
    """Pass the standard streams to a command, and return its status."""
    # Unbuffered, since a thread blocked on a buffered file makes Python abort at exit.
    stdin = None if sys.stdin is None else io.FileIO(sys.stdin.fileno(), closefd=False)
    return host.run(
        _command(argv),
        user=user,
        timeout=timeout,
        input=stdin,
        stdout=sys.stdout.buffer,
        stderr=sys.stderr.buffer,
    ).returncode


def login(transport: paramiko.Transport, host: str, argv: Sequence[str]) -> int:
    """Join our terminal to a pty that runs a command, or else a login shell."""
    line = as_line(_command(argv)) if argv else None
    term = os.environ.get("TERM", "dumb")
    channel = open_pty(transport, host, line, term, shutil.get_terminal_size())
    signal.signal(signal.SIGWINCH, lambda *_: channel.resize_pty(*shutil.get_terminal_size()))
    with channel, _raw(sys.stdin.fileno()):
        _relay(sys.stdin.fileno(), channel)
        status = channel.recv_exit_status()
    return _DISCONNECTED if status < 0 else status


def _command(argv: Sequence[str]) -> str | Sequence[str]:
    return argv[0] if len(argv) == 1 else argv


def _relay(keyboard: int, channel: paramiko.Channel) -> None:
    # Unlike epoll, select takes a plain file as input.
    with selectors.SelectSelector() as selector:
        selector.register(keyboard, selectors.EVENT_READ)
        selector.register(channel, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if key.fileobj is channel:
                    if not (shown := channel.recv(1 << 16)):
                        return
                    sys.stdout.buffer.write(shown)
                    sys.stdout.buffer.flush()
                else:
                    if not (typed := os.read(keyboard, 1 << 16)):
                        selector.unregister(keyboard)
                    with contextlib.suppress(OSError):
                        channel.sendall(typed or b"\x04")


@contextlib.contextmanager
def _raw(terminal: int) -> Iterator[None]:
    if not os.isatty(terminal):
        yield
        return
    before = termios.tcgetattr(terminal)
    tty.setraw(terminal, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, before)
