"""Jobs' starts, each told by the job's script, and their ends, which Slurm records."""

import os
import select
from collections.abc import Iterator
from io import FileIO
from typing import NamedTuple

from slurmbed.sites.controller.agent.places import COMPLETIONS, HOME
from slurmbed.slurm_text import records

# The id that sbatch printed, and the index of an array's task or a het job's component.
Key = tuple[int, int]

_STARTED, _NEVER = HOME / "started", HOME / "never"
SCRIPT = f"""#!/bin/sh
trap 'exit 0' USR1
echo ${{SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}} ${{SLURM_ARRAY_TASK_ID:-0}} $SLURM_JOB_ID $$ >{_STARTED}
read -r _ <>{_NEVER}
"""


class Start(NamedTuple):
    key: Key
    job: int
    pid: int


class JobEvents:
    def __init__(self) -> None:
        for pipe in (_STARTED, _NEVER):
            os.mkfifo(pipe)
            pipe.chmod(0o666)
        self._started = FileIO(os.open(_STARTED, os.O_RDWR | os.O_NONBLOCK))
        self._ended = FileIO(COMPLETIONS)
        self._unread = {self._started: b"", self._ended: b""}

    def starts(self, timeout: float = 0) -> Iterator[Start]:
        """Yield the new starts. If there is none, wait up to `timeout` seconds for the first."""
        if select.select([self._started], [], [], timeout)[0]:
            for line in self._lines(self._started):
                base, index, job, pid = map(int, line.split())
                yield Start((base, index), job, pid)

    def ends(self) -> Iterator[tuple[Key, records.Fields]]:
        """Yield the new records of jobs that have ended."""
        for fields in filter(None, map(records.completion, self._lines(self._ended))):
            base = fields.get("ArrayJobId") or fields.get("HetJobId") or fields["JobId"]
            index = fields.get("ArrayTaskId") or fields.get("HetJobOffset") or 0
            yield (int(base), int(index)), fields

    def _lines(self, file: FileIO) -> list[str]:
        """Return the whole lines that are new."""
        *lines, self._unread[file] = (self._unread[file] + (file.readall() or b"")).split(b"\n")
        return [line.decode(errors="replace") for line in lines]
