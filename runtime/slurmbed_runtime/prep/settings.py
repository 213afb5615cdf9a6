"""The six points, and what the envelope says about the stack."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

KEY = "PrEp"
VERSION = 1
SCRIPT = "script"


@dataclass(frozen=True)
class Point:
    """`context` is Slurm's SLURM_SCRIPT_CONTEXT there, and `key` the slurm.conf key."""

    callback: str
    context: str
    key: str
    program: str

    @property
    def of_task(self) -> bool:
        return self.program == "slurmstepd"


PROLOG_SLURMCTLD = Point("prolog_slurmctld", "prolog_slurmctld", "PrologSlurmctld", "slurmctld")
PROLOG = Point("prolog", "prolog_slurmd", "Prolog", "slurmd")
TASK_PROLOG = Point("task_prolog", "prolog_task", "TaskProlog", "slurmstepd")
TASK_EPILOG = Point("task_epilog", "epilog_task", "TaskEpilog", "slurmstepd")
EPILOG = Point("epilog", "epilog_slurmd", "Epilog", "slurmd")
EPILOG_SLURMCTLD = Point("epilog_slurmctld", "epilog_slurmctld", "EpilogSlurmctld", "slurmctld")
POINTS = (PROLOG_SLURMCTLD, PROLOG, TASK_PROLOG, TASK_EPILOG, EPILOG, EPILOG_SLURMCTLD)


@dataclass(frozen=True)
class Settings:
    """`scripts` and `timeouts` are by callback. A timeout is for each script and each plugin."""

    plugins: list[str]
    parameters: str = ""
    scripts: dict[str, list[str]] = field(default_factory=dict)
    timeouts: dict[str, float] = field(default_factory=dict)

    def dump(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)})

    @classmethod
    def load(cls, text: str) -> Settings:
        fields = json.loads(text)
        if (version := fields.pop("version")) != VERSION:
            raise ValueError(f"the PrEp settings have format {version}; this reads {VERSION}")
        return cls(**fields)
