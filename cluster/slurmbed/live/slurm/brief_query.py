"""Ask for little of each job, but quickly: scontrol takes a millisecond for each task of an array.

Only squeue gives the patterns of a job's files as they are, in every release.
"""

import functools
import shlex
from dataclasses import replace

from slurmbed.live.slurm import as_text
from slurmbed.live.slurm.question import Question
from slurmbed.live.slurm.records import Files, Record

# No user chooses any of these, so a bar can end each.
_PLAIN = "ArrayJobID HetJobID HetJobOffset State exit_code RestartCnt NodeList BatchFlag BatchHost"
_FREE = "UserName Name Reason WorkDir StdOut StdErr"


def jobs(*ids: str, sluids: bool) -> Question[Record]:
    """Ask for brief records. squeue prints a flag in place of the state, which is then a guess."""
    # Those that differ from task to task come first.
    own = ["SLUID", "JobID", "ArrayTaskID"] if sluids else ["JobID", "ArrayTaskID"]
    fields = [f"{name}:0|" for name in (*own, *_PLAIN.split())]
    fields += [f"{name}:0{as_text.MARK}" for name in _FREE.split()]
    only = "".join(f" --jobs={shlex.quote(job)}" for job in ids)
    command = as_text.squeue(f"--array --states=all --sort=i{only}", fields)
    return Question(command, functools.partial(_read, sluids=sluids))


def _read(printed: str, sluids: bool) -> list[Record]:
    records = []
    shared = functools.cache(_shared)
    for head, name, reason, folder, out, err in as_text.cells(printed, len(_FREE.split())):
        sluid, head = head.lstrip().split("|", 1) if sluids else ("", head)
        raw_id, task, head = head.lstrip().split("|", 2)
        # 22.05 gives an array's tasks the default of a plain job.
        default = f"{folder}/slurm-{raw_id}.out"
        out, err = "" if out == default else out, "" if err == default else err
        index = int(task) if task.isdecimal() else None
        # The constructor would take most of the time of reading an array.
        record = object.__new__(Record)
        alike = shared(head, name, reason, folder, out, err, index is not None)
        vars(record).update(vars(alike), task=index, raw_id=int(raw_id), sluid=sluid)
        records.append(record)
    return records


def _shared(
    head: str, name: str, reason: str, folder: str, out: str, err: str, is_task: bool
) -> Record:
    """Read what many of an array's tasks have in common."""
    names = [*_PLAIN.split(), "UserName"]
    row = dict(zip(names, head.split("|", len(names) - 1), strict=True))
    if out == f"{folder}/slurm-{'%A_%a' if is_task else '%j'}.out":
        out = ""
    out, err = ("" if path == "(null)" else path for path in (out, err))
    files = Files("", "/dev/null", "") if row["BatchFlag"] == "0" else Files(folder, out, err)
    return replace(as_text.basic_record(row | {"Name": name, "Reason": reason}), files=files)
