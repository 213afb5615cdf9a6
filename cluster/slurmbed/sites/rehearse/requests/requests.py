"""A request to a controller, and the fate in what Slurm's commands print about it."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from slurmbed.sites.rehearse.differences import Fate
from slurmbed.slurm_text import records, tres
from slurmbed.slurm_text.messages import Phrase

SCRIPT = "#!/bin/sh\ntrue\n"

# What a submission sets, or a policy may. The rest of `scontrol show job` tells of the moment.
_JOB_WORDS = (
    "Partition Account QOS TimeLimit TimeMin NumNodes NumCPUs NumTasks CPUs/Task MinCPUsNode "
    "MinMemoryNode MinMemoryCPU MinTmpDiskNode NtasksPerN:B:S:C ReqB:S:C:T TresPerJob TresPerNode "
    "TresPerSocket TresPerTask CpusPerTres MemPerTres Features Prefer Licenses Reservation "
    "ReqNodeList ExcNodeList OverSubscribe Exclusive Contiguous CoreSpec Network Switches Nice "
    "Requeue Reboot Dependency ArrayTaskThrottle JobName Comment AdminComment Extra WCKey "
    "MCS_label MailUser MailType WorkDir StdOut StdErr Billing"
)
JOB_FIELDS = _JOB_WORDS.split()

_UNSET = ("", "(null)", "N/A", "*")


@dataclass(frozen=True)
class JobRequest:
    """`argv` submits a job. With `update`, the request is to change that job while it waits."""

    user: str
    argv: tuple[str, ...]
    update: tuple[str, ...] = ()
    script: str = field(default=SCRIPT, repr=False)

    def __str__(self) -> str:
        then = f"; scontrol update job {shlex.join(self.update)}" if self.update else ""
        return shlex.join(self.argv) + then


@dataclass(frozen=True)
class Answer:
    """`errors` are watch.lua's notes. `updated` says that there was a job to update."""

    fate: Fate
    errors: tuple[str, ...] = ()
    updated: bool = False


def read_answer(raw: Mapping[str, Any]) -> Answer:
    job = raw["job"]
    lines = (Phrase.COMMAND_PREFIX.remove(line).strip() for line in raw["said"].splitlines())
    # A script's error is reported by itself, and has the path of the script's stand-in.
    said = "; ".join(dict.fromkeys(ln for ln in lines if ln and not Phrase.LUA_ERROR.search(ln)))
    said = re.sub(rf"(?i)( for)? \bjob(id=| ){job}\b", "", said) if job else said
    fate = Fate("refused", message=said)
    if raw["shown"]:
        jobs = records.blocks(raw["shown"], "JobId")
        # An array is held if any of its tasks is.
        shown = next((task for task in jobs if task["JobState"] == "PENDING"), jobs[0])
        reason = shown["Reason"].partition(",")[0] if shown["JobState"] == "PENDING" else "None"
        if reason == "None" or (raw["updated"] and reason == "JobHeldUser"):
            reason = ""
        fate = Fate("held" if reason else "accepted", reason, said, _job(shown, job))
    return Answer(fate, tuple(raw["errors"]), raw["updated"])


def _job(shown: dict[str, str], job: str) -> dict[str, str]:
    """Return the job's fields, in words that are the same for every job id and release."""
    shown = {key: value.strip() for key, value in shown.items()}
    if billed := dict(tres.items(shown.get("AllocTRES") or shown.get("TRES", ""))).get("billing"):
        shown["Billing"] = billed
    for key in ("StdOut", "StdErr"):
        ids = "|".join([job, shown["JobId"]])
        shown[key] = re.sub(rf"(?<!\d)0*({ids})(?!\d)", "%j", shown.get(key, ""))
        if re.fullmatch(r"/tmp/slurm-%\w(_\S+)?\.out", shown[key]):
            del shown[key]
    shown["NumNodes"] = re.sub(r"^(\d+)-\1$", r"\1", shown["NumNodes"])
    kept = {key: shown[key] for key in JOB_FIELDS if shown.get(key, "") not in _UNSET}
    return {key: value.replace("gres:", "gres/") for key, value in kept.items()}
