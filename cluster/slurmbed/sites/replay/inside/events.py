"""Jobs' starts, each told by the job's script, and their ends, which Slurm records."""

import os
import select
from collections.abc import Iterator
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Start:
    key: Key
    job: int
    pid: int


@dataclass(frozen=True)
class End:
    key: Key
    fields: dict[str, str]


class JobEvents:
    def __init__(self) -> None:
        for pipe in (_STARTED, _NEVER):
            os.mkfifo(pipe)
            pipe.chmod(0o666)
        self._started = os.open(_STARTED, os.O_RDWR)
        self._ended = os.open(COMPLETIONS, os.O_RDONLY)
        self._unread = {self._started: b"", self._ended: b""}

    def starts(self, timeout: float = 0) -> Iterator[Start]:
        """Yield the new starts. If there is none, wait up to `timeout` seconds for the first."""
        while select.select([self._started], [], [], timeout)[0]:
            timeout = 0
            for line in self._lines(self._started) or ():
                base, index, job, pid = map(int, line.split())
                yield Start((base, index), job, pid)

    def ends(self) -> Iterator[End]:
        while (lines := self._lines(self._ended)) is not None:
            for fields in filter(None, map(records.completion, lines)):
                base = fields.get("ArrayJobId") or fields.get("HetJobId") or fields["JobId"]
                index = fields.get("ArrayTaskId") or fields.get("HetJobOffset") or 0
                yield End((int(base), int(index)), fields)

    def _lines(self, file: int) -> list[str] | None:
        if not (read := os.read(file, 1 << 16)):
            return None
        *lines, self._unread[file] = (self._unread[file] + read).split(b"\n")
        return [line.decode(errors="replace") for line in lines]
