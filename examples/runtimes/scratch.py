"""A runtime that gives each step a private folder on each of its nodes, and removes it afterwards.

slurmbed run --plugin scratch.py -- srun --runtime=scratch --scratch=/var/tmp printenv TMPDIR
"""

import os
import shutil

from slurmbed_runtime import Argument, ArgumentValue, Refused, Runtime, Step

ROOTS = ("/tmp", "/var/tmp", "/dev/shm")


class Scratch(Runtime):
    def init(self) -> None:
        self.register(
            Argument(
                "scratch",
                help=f"where to make the step's folder: {', '.join(ROOTS)}",
                help_value="root",
                srun_env="SRUN_SCRATCH",
                sbatch_env="SBATCH_SCRATCH",
                slurm_env="SLURM_SCRATCH",
                on_arg=self.accepts,
            )
        )

    def accepts(self, given: ArgumentValue) -> bool:
        return given.value in ROOTS

    def setup(self, step: Step) -> None:
        # This runs as root and the environment is the user's, so the client's check is not enough.
        root = step.env.get("SLURM_SCRATCH", ROOTS[0])
        if root not in ROOTS:
            raise Refused(f"{root} is not one of {', '.join(ROOTS)}")
        self.folder = f"{root}/scratch-{step.id}"
        os.mkdir(self.folder, 0o700)
        os.chown(self.folder, step.uid, step.gid, follow_symlinks=False)
        step.env["TMPDIR"] = self.folder

    def cleanup(self, step: Step) -> None:
        shutil.rmtree(self.folder)
