"""Files that others cannot read. slurmbed uses them, and shows only their names and digests."""

import hashlib
import os
import stat
from typing import BinaryIO


class Private(bytes):
    """Content that came from such a file."""


def is_private(mode: int) -> bool:
    return not mode & stat.S_IROTH


def read(file: BinaryIO, size: int = -1) -> bytes:
    """Read an open file. The result is `Private` if others could not have read it."""
    content = file.read(size)
    return Private(content) if is_private(os.fstat(file.fileno()).st_mode) else content


def digest(content: bytes) -> str:
    """Return the SHA-256, as sha256sum prints it."""
    return hashlib.sha256(content).hexdigest()
