"""Read a recorded workload: sacct's output, or the Standard Workload Format."""

import errno
from pathlib import Path

from slurmbed.base import text
from slurmbed.base.errors import SpecError
from slurmbed.sites.workload import sacct, swf
from slurmbed.sites.workload.columns import COMMAND
from slurmbed.sites.workload.reading import Tally
from slurmbed.sites.workload.records import Workload

MOST_BYTES = 256 * 2**20
MOST_LINES = 1_000_000


def read_workload(path: Path) -> Workload:
    """Raise SpecError, with the file and line, unless the file has a job to replay."""
    lines = _lines(path)
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first:
        raise SpecError(f"{path} is empty. Write it with: {COMMAND}")
    tally = Tally(str(path))
    reader = swf if swf.begins(first) else sacct
    return tally.workload(reader.read(lines, tally))


def _lines(path: Path) -> list[str]:
    shorter = "Export a shorter time, and no steps (sacct -X)"
    try:
        content = text.read_bytes(path, MOST_BYTES)
    except OSError as error:
        advice = f". {shorter}" if error.errno == errno.EFBIG else ""
        raise SpecError(f"cannot read the workload {path}: {error.strerror}{advice}") from None
    if content.count(b"\n") > MOST_LINES:
        raise SpecError(f"{path} is too large: at most {MOST_LINES:,} lines fit. {shorter}")
    # Exports that were joined can each have a byte order mark.
    return text.of_file(content, "replace").replace("\n\ufeff", "\n").split("\n")
