"""A program's standard input and output in a container, shaped like a socket."""

import contextlib
import os
import socket
import struct
import time
from typing import Any

from slurmbed.engine.errors import Wedged
from slurmbed.engine.health import SLICE, Health

_HEADER = struct.Struct(">BxxxI")
_STDOUT = 1


class ExecSocket:
    """Unframes the engine's stream. Standard error is set aside in `errors`.

    It waits for as long as the engine works, unless it has a timeout. `wedged` is the error that
    ended such a wait, for those who did not read it themselves.
    """

    def __init__(self, stream: Any, health: Health) -> None:
        # The stream owns the HTTP response, whose collection would close the socket.
        self._stream = stream
        # From Python 3.13, a response that is collected after its stream has closed says so aloud.
        reply = stream._response.raw._fp
        self._raw, reply.fp = reply.fp.detach(), None
        self._socket = getattr(stream, "_sock", stream)
        self._framed = bytearray()
        self._output = bytearray()
        self._closed = False
        self._health, self._heard = health, time.monotonic()
        self.errors = bytearray()
        self.wedged: Wedged | None = None
        self.settimeout(None)
        self._notice_silence()

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds
        self._socket.settimeout(SLICE if seconds is None else min(seconds, SLICE))

    def _notice_silence(self) -> None:
        """Have a connection to another machine break once that has been silent for 30 s."""
        if self._socket.family != socket.AF_UNIX:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            wanted = {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 5, "TCP_USER_TIMEOUT": 30_000}
            for name in wanted.keys() & vars(socket):
                self._socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), wanted[name])

    def send(self, data: bytes) -> int:
        return int(self._health.persist(lambda: self._socket.send(data), self._timeout))

    def sendall(self, data: bytes) -> None:
        while data:
            data = data[self.send(data) :]

    def recv(self, size: int) -> bytes:
        while not self._output:
            received = self._receive()
            if not received:
                return b""
            self._framed += received
            self._unframe()
        data = bytes(self._output[:size])
        del self._output[:size]
        return data

    def _receive(self) -> bytes:
        try:
            received: bytes = self._health.persist(
                lambda: self._socket.recv(1 << 18), self._timeout, self._heard
            )
        except Wedged as error:
            self.wedged = error
            raise
        except TimeoutError as error:
            # With a number it is the kernel's, and final.
            if not error.errno:
                raise
            return b""
        self._heard = time.monotonic()
        return received

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(OSError, EOFError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._raw.close()
        self._socket.close()

    def forget(self) -> None:
        """Close a forked child's copy, and leave the parent's connection as it is."""
        os.close(self._socket.detach())

    def _unframe(self) -> None:
        while len(self._framed) >= _HEADER.size:
            stream, length = _HEADER.unpack_from(self._framed)
            end = _HEADER.size + length
            if len(self._framed) < end:
                return
            target = self._output if stream == _STDOUT else self.errors
            target += self._framed[_HEADER.size : end]
            del self._framed[:end]
