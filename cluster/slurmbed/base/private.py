"""Files that others cannot read. slurmbed uses them, and shows only their names and digests."""

import hashlib
import os
import stat
from typing import BinaryIO


class Private(bytes):
    """Content that came from such a file."""


def is_private(mode: int) -> bool:
    return not mode & stat.S_IROTH


def marked(content: bytes, mode: int) -> bytes:
    """Return a file's content, which is `Private` if its mode is."""
    return Private(content) if is_private(mode) else content


def read(file: BinaryIO) -> bytes:
    return marked(file.read(), os.fstat(file.fileno()).st_mode)


def digest(content: bytes) -> str:
    """Return the SHA-256, as sha256sum prints it."""
    return hashlib.sha256(content).hexdigest()


def stand_in(name: str, content: bytes) -> str:
    """Return what a report has in place of anything from a private file."""
    return f"[withheld: {name}, sha256:{digest(content)[:12]}]"
