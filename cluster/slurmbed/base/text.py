"""Text from hosts and users, which may hold any byte."""

import codecs
import errno
import io
import os


def encode(text: str | bytes) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def decode(data: bytes) -> str:
    """Return text from which `encode` gives back every byte, UTF-8 or not."""
    return data.decode(errors="surrogateescape")


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    """Return a file's content. Raise OSError, also if it has more than `limit` bytes."""
    with open(path, "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise OSError(errno.EFBIG, f"too large, as the limit is {limit >> 20} MB")
    return content


def of_file(content: bytes, errors: str = "surrogateescape") -> str:
    """Return the text of a file that slurmbed reads for itself, with any line ends as LF."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()


def flaw(content: bytes) -> str | None:
    """Say what at a file's start keeps Slurm, Lua 5.1 and the kernel from reading it."""
    if b"\0" in content[:4]:
        return "is UTF-16 or binary"
    return "starts with a byte order mark" if content.startswith(codecs.BOM_UTF8) else None


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def plain(text: object) -> str:
    """Spell out the characters that a terminal would obey, or that have no encoding."""
    shown = str(text).expandtabs(4)
    if shown.isprintable():
        return shown
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown)
