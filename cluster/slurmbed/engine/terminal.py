"""A login with a real pty, driven from a program."""

import re
from typing import Self

import paramiko

from slurmbed.base.errors import WaitError
from slurmbed.base.text import decode, encode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.command import talking_to
from slurmbed.engine.ssh import PATIENCE

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07]*\x07)|\r")


def open_pty(
    transport: paramiko.Transport, host: str, line: str | None, term: str, size: tuple[int, int]
) -> paramiko.Channel:
    """Start a command line, or else a login shell, on a pty of `size` columns and rows."""
    with talking_to(transport, host):
        channel = transport.open_session(timeout=PATIENCE)
        channel.get_pty(term, *size)
        if line is None:
            channel.invoke_shell()
        else:
            channel.exec_command(encode(line))
    return channel


class Terminal:
    """What a person at a terminal would see and type. Closing it hangs up."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel
        self._received = b""
        self._position = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def output(self) -> str:
        """All that has appeared so far, with the echo of what was typed and no control codes."""
        while self._channel.recv_ready():
            self._received += self._channel.recv(1 << 16)
        return _ESCAPES.sub("", decode(self._received))

    def send(self, line: str, end: str = "\n") -> None:
        """Type a line and Enter. For Ctrl-C, `send("\\x03", end="")`."""
        try:
            self._channel.sendall(encode(line + end))
        except (OSError, EOFError):
            raise WaitError(f"the terminal has closed; it ended with {self._end()}") from None

    def expect(self, text: str | re.Pattern[str], timeout: float | None = 60) -> re.Match[str]:
        """Wait for text or a compiled pattern to appear after the last match."""
        pattern = re.compile(re.escape(text)) if isinstance(text, str) else text

        def probe() -> re.Match[str] | NotYet:
            ended = self._channel.eof_received or self._channel.closed
            if match := pattern.search(self.output, self._position):
                self._position = match.end()
                return match
            if ended:
                raise WaitError(f"the terminal closed before {text!r}; it ended with {self._end()}")
            return NotYet(self._end())

        return wait_for(f"{text!r} on the terminal", probe, timeout)

    def wait(self, timeout: float | None = 60) -> int:
        """Wait for the command to end, and return its exit status."""

        def probe() -> int | NotYet:
            seen = self._end()
            ready = self._channel.exit_status_ready()
            return self._channel.recv_exit_status() if ready else NotYet(seen)

        return wait_for("the terminal's command to end", probe, timeout)

    def close(self) -> None:
        self._channel.close()

    def _end(self) -> str:
        return repr(self.output[-500:])
