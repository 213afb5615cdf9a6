"""A default bridge for the private engine, which no container uses.

A dockerd that is told to have none deletes docker0, whoever that belongs to. `ip` may be missing.
"""

import contextlib
import errno
import fcntl
import socket
import struct

from slurmbed.base.errors import EngineError

# Without an address, dockerd would take a /16 that another engine may want. This one is reserved
# for documentation.
_ADDRESS, _MASK = "203.0.113.253", "255.255.255.252"
# From the kernel's sockios.h.
_SET_FLAGS, _SET_ADDRESS, _SET_MASK, _ADD, _DELETE = 0x8914, 0x8916, 0x891C, 0x89A0, 0x89A1


def create(name: str) -> None:
    try:
        with contextlib.suppress(FileExistsError):
            _ask(_ADD, name)
        for request, address in ((_SET_ADDRESS, _ADDRESS), (_SET_MASK, _MASK)):
            _ask(request, name, struct.pack("HH4s", socket.AF_INET, 0, socket.inet_aton(address)))
    except OSError as error:
        hint = " In a container, it needs --privileged." if error.errno == errno.EPERM else ""
        raise EngineError(
            f"a private engine cannot make a network bridge here: {error.strerror}.{hint}"
        ) from None


def remove(name: str) -> None:
    with contextlib.suppress(OSError):
        _ask(_SET_FLAGS, name)
        _ask(_DELETE, name)


def _ask(request: int, name: str, value: bytes = b"") -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, request, struct.pack("16s24s", name.encode(), value))
