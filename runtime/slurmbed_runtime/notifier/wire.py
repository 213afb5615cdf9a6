"""The bytes of LDMS 4.5's `sock` transport and message service, for both ends."""

import struct

CONNECT, DATA, ACCEPTED, REJECTED, ACCEPT_ACK = 1, 2, 8, 9, 10
"""Types of frame."""
AUTH, RECEIPT, MESSAGE = 6, 10, 11
"""Commands inside a data frame."""
JSON = 1

_FRAME = struct.Struct("!HHIIQ")
_FRAME_LIMIT = 1 << 20
_SIGNATURE = b"\x01\x03\x01\x00SOCKET\0\0"
_HELLO = struct.Struct("!4s16sIqqiIiQi")
_VERSION = b"\x04\x02\x00\x00"
_REQUEST = struct.Struct("!QII")
_PART = struct.Struct("!20xQ4s")
# A C bit field, so in the host's byte order: the first part, and no more follow.
_ONLY_PART = struct.pack("=I", 2)
_MESSAGE = struct.Struct("!56xQIIIIII8x288x")
_PERMISSIONS = 0o440


class ProtocolError(Exception):
    """The peer refused, or sent what LDMS would not."""


def frame(kind: int, payload: bytes = b"") -> bytes:
    body = (_SIGNATURE if kind == CONNECT else b"") + _counted(payload)
    return _FRAME.pack(kind, 0, _FRAME.size + len(body), 0, 0) + body


def take_frame(buffer: bytearray) -> tuple[int, bytes] | None:
    """Remove the first frame, if it is whole, and return its type and payload."""
    if len(buffer) < _FRAME.size:
        return None
    kind, _, length, _, _ = _FRAME.unpack_from(buffer)
    if not _FRAME.size <= length <= _FRAME_LIMIT:
        raise ProtocolError("the peer does not speak LDMS's sock protocol")
    if len(buffer) < length:
        return None
    body = bytes(buffer[_FRAME.size : length])
    del buffer[:length]
    if kind == CONNECT:
        if not body.startswith(_SIGNATURE):
            raise ProtocolError("the peer has another version of the sock transport")
        body = body[len(_SIGNATURE) :]
    return kind, body[4:]


def hello(auth: str, pid: int, connection: int) -> bytes:
    """Greet as a rail of one endpoint, without limits. `connection` is unique within `pid`."""
    return _HELLO.pack(_VERSION, auth.encode(), 1, -1, -1, 1, 0, pid, connection, 1)


def read_hello(payload: bytes) -> tuple[str, bool]:
    """Return the peer's authentication method, and whether it has the message service."""
    auth = payload[4:20].partition(b"\0")[0].decode(errors="replace")
    return auth, len(payload) >= _HELLO.size and bool(_HELLO.unpack_from(payload)[-1])


def request(command: int, body: bytes) -> bytes:
    return frame(DATA, _REQUEST.pack(0, command, _REQUEST.size + len(body)) + body)


def read_request(payload: bytes) -> tuple[int, bytes]:
    return _unpack(_REQUEST, payload)[1], payload[_REQUEST.size :]


def credential(text: bytes) -> bytes:
    return request(AUTH, _counted(text + b"\0"))


def read_credential(body: bytes) -> bytes:
    return body[4:].partition(b"\0")[0]


def message(stream: str, data: bytes, uid: int, gid: int) -> bytes:
    content = stream.encode() + b"\0" + data + b"\0"
    header = _MESSAGE.pack(1, len(content), JSON, uid, gid, _PERMISSIONS, 0)
    return request(MESSAGE, _PART.pack(1, _ONLY_PART) + header + content)


def read_message(body: bytes) -> tuple[str, int, int, bytes]:
    """Return the stream, the type of the data, the uid that the sender claims, and the data."""
    _, length, kind, uid, *_ = _unpack(_MESSAGE, body[_PART.size :])
    content = body[_PART.size + _MESSAGE.size :]
    if length != len(content):
        raise ProtocolError(f"a message of {length} bytes came with {len(content)}")
    stream, _, data = content.partition(b"\0")
    return stream.decode(errors="replace"), kind, uid, data.removesuffix(b"\0")


def receipt(size: int) -> bytes:
    return request(RECEIPT, struct.pack("!Ii", size, 0))


def read_receipt(body: bytes) -> int:
    """Return 0 if the message was taken, or an errno."""
    return _unpack(struct.Struct("!Ii"), body)[1]


def _counted(payload: bytes) -> bytes:
    return struct.pack("!I", len(payload)) + payload


def _unpack(layout: struct.Struct, data: bytes) -> tuple[int, ...]:
    if len(data) < layout.size:
        raise ProtocolError("the peer sent a request that is cut short")
    return layout.unpack_from(data)
