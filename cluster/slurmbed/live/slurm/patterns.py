"""The names of a batch job's output files, of which Slurm keeps only the patterns.

scontrol fills them in too, but not as slurmstepd does, which is what opens the files.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import replace

from slurmbed.live.slurm.records import Record
from slurmbed.model.release import Release

# The task id of a job that is no array's task, or has no record of its own yet.
NO_TASK = 4294967294
_WIDEST = 10

_NUMBERS: dict[str, Callable[[Record], int]] = {
    "A": lambda job: job.raw_id if job.task is None else job.job,
    "a": lambda job: NO_TASK if job.task is None else job.task,
    "b": lambda job: (NO_TASK if job.task is None else job.task) % 10,
    "J": lambda job: job.raw_id,
    "j": lambda job: job.raw_id,
    "n": lambda job: 0,
    "r": lambda job: job.restarts,
    "t": lambda job: 0,
}
_WORDS: dict[str, Callable[[Record], str]] = {
    "N": lambda job: job.batch_host,
    "S": lambda job: job.sluid,
    "s": lambda job: "batch",
    "u": lambda job: job.user,
    "x": lambda job: job.name,
}

Namer = Callable[[Record], str]


def names(record: Record, release: Release, *, errors: bool) -> list[str]:
    """Return the path of a started job's file under a release, then any other it may have."""
    assert record.files
    folder, output, error = record.files
    pattern = (errors and error) or output
    pattern = pattern or ("slurm-%j.out" if record.task is None else "slurm-%A_%a.out")
    start = "" if pattern.startswith("/") else f"{folder.rstrip('/')}/"
    parts = _parse(pattern, release)
    found = [start + "".join([part if isinstance(part, str) else part(record) for part in parts])]
    # The name of a script from standard input did not always reach the node.
    if record.name == "sbatch" and _WORDS["x"] in parts:
        found += names(replace(record, name="(null)"), release, errors=errors)
    return found


@functools.lru_cache
def _parse(pattern: str, release: Release) -> list[str | Namer]:
    anew = release.has_new_file_patterns
    if "\\" in pattern:
        return [pattern.replace("\\", "") if anew else re.sub(r"\\(\\?)", r"\1", pattern)]
    unknown = "" if anew else "rS" if release.has_task_digit_pattern else "rSb"
    known = "".join({*_NUMBERS, *_WORDS} - set(unknown))
    # An unknown letter stays. A width before it does too, or else leaves its last digit.
    token = rf"%%|%(\d*)([{known}])|" + (r"%\d*.?" if anew else r"%(\d+)") + r"|[^%]+|%"

    def part(match: re.Match[str]) -> str | Namer:
        if letter := match[2]:
            width, number = min(int(match[1] or 0), _WIDEST), _NUMBERS.get(letter)
            return (lambda job: str(number(job)).zfill(width)) if number else _WORDS[letter]
        if match[0] == "%%":
            return "%"
        if anew:
            return "" if match[0] == "%" else match[0]
        return match[3][-1] if match[3] else match[0]

    return [*map(part, re.finditer(token, pattern, re.DOTALL))]
