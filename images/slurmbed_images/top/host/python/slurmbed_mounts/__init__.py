"""Mounts that a host needs and may not make. Each module has a `mount`, which `give-mounts` calls.

It is called in the host's mount namespace. The working folder is the host's root, so a relative
path is the host's. An absolute path is still the image's, and so is all that is imported or run.
"""

import ctypes
import os

# From the kernel's mount.h.
NOSUID, NODEV, NOEXEC, REMOUNT, BIND, RECURSIVE = 0x2, 0x4, 0x8, 0x20, 0x1000, 0x4000

libc = ctypes.CDLL(None, use_errno=True)


def check(result: int, action: str) -> None:
    """Raise if a call of the C library has failed."""
    if result < 0:
        raise OSError(f"cannot {action}: {os.strerror(ctypes.get_errno())}")


def mount_at(
    target: str, source: str = "none", kind: str = "", flags: int = 0, options: str = ""
) -> None:
    names = map(os.fsencode, (source, target, kind))
    check(libc.mount(*names, ctypes.c_ulong(flags), options.encode()), f"mount /{target}")
