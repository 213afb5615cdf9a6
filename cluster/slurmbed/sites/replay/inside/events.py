"""Jobs' starts, which the clock tells, and their ends, which Slurm records."""

import re
from collections.abc import Iterator
from io import FileIO
from typing import NamedTuple

from slurmbed.sites.controller.agent.places import COMPLETIONS
from slurmbed.slurm_text import records

# The id that sbatch printed, and the index of an array's task or a het job's component.
Key = tuple[int, int]

_LAUNCH = re.compile(r"JobId=(\d+)(?:[_+](\d+)\((\d+)\))?")


class Start(NamedTuple):
    """`serial` tells a requeued job's runs apart."""

    key: Key
    job: int
    serial: int


class JobEvents:
    def __init__(self, launches: list[str]) -> None:
        self._launches, self._serial = launches, 0
        self._ended, self._unread = FileIO(COMPLETIONS), b""

    def starts(self) -> Iterator[Start]:
        """Yield the new starts."""
        for base, index, job in _LAUNCH.findall(" ".join(self._launches)):
            self._serial += 1
            yield Start((int(base), int(index or 0)), int(job or base), self._serial)
        self._launches.clear()

    def ends(self) -> Iterator[tuple[Key, records.Fields]]:
        """Yield the new records of jobs that have ended."""
        for fields in filter(None, map(records.completion, self._lines())):
            base = fields.get("ArrayJobId") or fields.get("HetJobId") or fields["JobId"]
            index = fields.get("ArrayTaskId") or fields.get("HetJobOffset") or 0
            yield (int(base), int(index)), fields

    def _lines(self) -> list[str]:
        """Return the whole lines that are new."""
        *lines, self._unread = (self._unread + self._ended.readall()).split(b"\n")
        return [line.decode(errors="replace") for line in lines]
