"""Read a recorded workload: sacct's output, or the Standard Workload Format."""

from pathlib import Path

from slurmbed.base.errors import SpecError
from slurmbed.sites.replay.records import Workload
from slurmbed.sites.replay.workload import sacct, swf
from slurmbed.sites.replay.workload.columns import COMMAND
from slurmbed.sites.replay.workload.reading import Reading

__all__ = ["COMMAND", "read_workload"]

MOST_BYTES = 256 * 2**20
MOST_LINES = 1_000_000


def read_workload(path: Path) -> Workload:
    """Raise SpecError, with the file and line, unless the file has a job to replay."""
    lines = _lines(path)
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first:
        raise SpecError(f"{path} is empty. Write it with: {COMMAND}")
    reading = Reading(str(path))
    reader = swf if swf.begins(first) else sacct
    return reading.workload(reader.read(lines, reading))


def _lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise SpecError(f"cannot read the workload {path}: {error.strerror}") from None
    if len(content) > MOST_BYTES or content.count(b"\n") > MOST_LINES:
        raise SpecError(
            f"{path} is too large: a workload has at most {MOST_LINES:,} lines and "
            f"{MOST_BYTES // 2**20} MB. Export a shorter time, and no steps (sacct -X)"
        )
    if b"\0" in content:
        raise SpecError(f"{path} is not UTF-8 text. If it is compressed or UTF-16, convert it")
    text = content.decode(errors="replace").removeprefix("\ufeff")
    # Exports that were joined can each have a byte order mark.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").split("\n")
