"""MUNGE credentials as LDMS exchanges them, through libmunge."""

import ctypes
import socket
import struct
from functools import cache

from slurmbed_runtime.notifier.wire import ProtocolError


def encode(address: tuple[str, int]) -> bytes:
    """Return a credential whose payload is the sender's own `sockaddr_in`."""
    host, port = address
    payload = struct.pack("=HH4s8x", socket.AF_INET, socket.htons(port), socket.inet_aton(host))
    text = ctypes.c_char_p()
    _check(_library().munge_encode(ctypes.byref(text), None, payload, len(payload)))
    credential = text.value or b""
    _library().free(text)
    return credential


def decode(credential: bytes) -> int:
    """Verify a credential, and return the uid that made it."""
    uid = ctypes.c_uint()
    _check(_library().munge_decode(credential, None, None, None, ctypes.byref(uid), None))
    return uid.value


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libmunge.so.2")
    library.munge_strerror.restype = ctypes.c_char_p
    return library


def _check(code: int) -> None:
    if code:
        raise ProtocolError(f"munge: {_library().munge_strerror(code).decode()}")
