"""The names of a batch job's output files, where Slurm gives only their patterns."""

import re

from slurmbed.live.slurm.records import Record

# The task id of a job that is no array's task, or has no record of its own yet.
NO_TASK = 4294967294


def fill(pattern: str, folder: str, record: Record) -> str | None:
    """Fill in a pattern, or the default, as slurmstepd does. None if a part is not known yet."""
    plain = record.task is None
    pattern = pattern or ("slurm-%j.out" if plain else "slurm-%A_%a.out")
    own = None if record.shares_record else record.raw_id
    values: dict[str, int | str | None] = {"j": own, "J": own, "n": 0, "t": 0, "s": "batch"}
    values |= {"A": own if plain else record.job, "a": NO_TASK if plain else record.task}
    values |= {"u": record.user, "x": record.name, "N": record.batch_host or None, "%": "%"}

    def part(match: re.Match[str]) -> str:
        if isinstance(value := values[match[2]], int):
            return str(value).zfill(min(int(match[1] or 0), 10))
        return "\0" if value is None else value

    if "\\" in pattern:
        path = pattern.replace("\\", "")
    else:
        path = re.sub(r"%(\d*)([AajJntsuxN%])", part, pattern)
    return None if "\0" in path else path if path.startswith("/") else f"{folder}/{path}"
