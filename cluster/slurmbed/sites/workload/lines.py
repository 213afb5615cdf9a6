"""The lines of a workload's file, which gzip may have packed."""

import errno
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from slurmbed.base import text
from slurmbed.base.errors import SpecError

MOST_BYTES = 2**30
MOST_LINES = 2_000_000

_GZIP = b"\x1f\x8b"
_SHORTER = "Export a shorter time, and no steps (sacct -X)"


def read_lines(path: Path) -> Iterator[str]:
    """Return the lines without their ends. Raise SpecError at once if the file is past a limit."""
    try:
        content = text.read_bytes(path, MOST_BYTES)
    except OSError as error:
        advice = f". {_SHORTER}" if error.errno == errno.EFBIG else ""
        raise SpecError(f"cannot read the workload {path}: {error.strerror}{advice}") from None
    size = lines = 0
    try:
        with _unpacked(content) as file:
            while chunk := file.read(2**20):
                size, lines = size + len(chunk), lines + chunk.count(b"\n")
                if size > MOST_BYTES or lines > MOST_LINES:
                    limits = f"{MOST_LINES:,} lines and {MOST_BYTES >> 20:,} MB"
                    raise SpecError(f"{path} is too large: at most {limits} fit. {_SHORTER}")
    except (OSError, EOFError, zlib.error) as error:
        raise SpecError(f"{path} is a gzip file that is damaged or cut short: {error}") from None
    # Exports that were joined can each have a byte order mark.
    decoded = io.TextIOWrapper(_unpacked(content), "utf-8", "replace")
    return (line.removeprefix("\ufeff").removesuffix("\n") for line in decoded)


def _unpacked(content: bytes) -> gzip.GzipFile | io.BytesIO:
    file = io.BytesIO(content)
    return gzip.GzipFile(fileobj=file) if content.startswith(_GZIP) else file
