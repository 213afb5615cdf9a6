"""Gives each job a private folder on each of its nodes, as $SCRATCH, and removes it afterwards."""

import os
import shutil
from pathlib import Path

from slurmbed_runtime.prep import Job, PrEp, Task


class Scratch(PrEp):
    def prolog(self, job: Job) -> None:
        folder = self._folder(job)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.chown(folder, job.uid, job.gid)

    def task_prolog(self, job: Job, task: Task) -> None:
        task.env["SCRATCH"] = str(self._folder(job))

    def epilog(self, job: Job) -> None:
        # A node on which the job ran no step gets the epilog without the prolog.
        if self._folder(job).exists():
            shutil.rmtree(self._folder(job))

    def _folder(self, job: Job) -> Path:
        return Path(self.parameter("scratch") or "/scratch", str(job.id))
