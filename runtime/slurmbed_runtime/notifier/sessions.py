"""Each end of one connection, as bytes in and bytes out."""

import os
from collections.abc import Callable

from slurmbed_runtime.notifier import wire
from slurmbed_runtime.notifier.wire import ProtocolError


class Session:
    """`sign` makes this end's MUNGE credential; `verify` checks the peer's and returns its uid."""

    def __init__(
        self, auth: str, sign: Callable[[], bytes], verify: Callable[[bytes], int]
    ) -> None:
        self._auth, self._sign, self._verify = auth, sign, verify
        self._buffer = bytearray()
        self._connected = False
        self._peer_uid: int | None = None
        self.done = False

    def feed(self, data: bytes) -> bytes:
        """Take what the peer sent, and return what to send it."""
        self._buffer += data
        answer = b""
        while not self.done and (frame := wire.take_frame(self._buffer)):
            kind, payload = frame
            if not self._connected:
                answer += self._connect(kind, payload)
            elif kind == wire.DATA:
                answer += self._serve(*wire.read_request(payload))
        return answer

    def _authenticates(self, command: int, body: bytes) -> bool:
        """Say whether this request was the peer's credential, which must precede all others."""
        if self._auth != "munge" or self._peer_uid is not None:
            return False
        if command != wire.AUTH:
            raise ProtocolError("the peer did not authenticate")
        self._peer_uid = self._verify(wire.read_credential(body))
        return True

    def _connect(self, kind: int, payload: bytes) -> bytes:
        raise NotImplementedError

    def _serve(self, command: int, body: bytes) -> bytes:
        raise NotImplementedError


class Publishing(Session):
    """Delivers one message, and is done when the peer has acknowledged it."""

    def start(self, message: bytes, pid: int, connection: int) -> bytes:
        self._message = message
        return wire.frame(wire.CONNECT, wire.hello(self._auth, pid, connection))

    def _connect(self, kind: int, payload: bytes) -> bytes:
        if kind == wire.REJECTED:
            reason = payload.partition(b"\0")[0].decode(errors="replace")
            raise ProtocolError(f"rejected: {reason}")
        if kind != wire.ACCEPTED:
            raise ProtocolError("the peer does not speak LDMS's sock protocol")
        if not wire.read_hello(payload)[1]:
            raise ProtocolError("the peer takes no messages: it needs ldmsd 4.5 and msg_enable")
        self._connected = True
        following = wire.credential(self._sign()) if self._auth == "munge" else self._message
        return wire.frame(wire.ACCEPT_ACK) + following

    def _serve(self, command: int, body: bytes) -> bytes:
        if self._authenticates(command, body):
            return self._message
        if command == wire.RECEIPT:
            if code := wire.read_receipt(body):
                raise ProtocolError(f"the message was refused: {os.strerror(code)}")
            self.done = True
        return b""


class Subscribing(Session):
    """Hands each JSON message to `receive`, with its stream, before acknowledging it."""

    def start(self, receive: Callable[[str, bytes], None]) -> None:
        self._receive, self._accepted = receive, False

    def _connect(self, kind: int, payload: bytes) -> bytes:
        if kind == wire.ACCEPT_ACK and self._accepted:
            self._connected = True
            return wire.credential(self._sign()) if self._auth == "munge" else b""
        if kind != wire.CONNECT:
            raise ProtocolError("the peer does not speak LDMS's sock protocol")
        if wire.read_hello(payload)[0] != self._auth:
            self.done = True
            return wire.frame(wire.REJECTED, b"Auth mismatch\0")
        self._accepted = True
        return wire.frame(wire.ACCEPTED, wire.hello(self._auth, os.getpid(), 0))

    def _serve(self, command: int, body: bytes) -> bytes:
        if self._authenticates(command, body):
            return b""
        if command != wire.MESSAGE:
            raise ProtocolError(f"this subscriber takes only messages, not command {command}")
        stream, kind, uid, data = wire.read_message(body)
        # Like ldmsd, drop in silence what a user other than root sends in another's name.
        if kind == wire.JSON and self._peer_uid in (None, 0, uid):
            self._receive(stream, data)
        return wire.receipt(len(stream) + len(data) + 2)
