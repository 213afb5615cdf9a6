"""Ask for little of each job, but quickly: scontrol takes a millisecond for each task of an array.

Only squeue gives the patterns of a job's files as they are, in every release.
"""

import functools
import shlex

from slurmbed.live.slurm import as_text
from slurmbed.live.slurm.question import Question
from slurmbed.live.slurm.records import Files, Record
from slurmbed.slurm_text.records import exit_status
from slurmbed.slurm_text.states import job_state

# Those that differ from task to task come first. No user chooses any of these.
_PLAIN = """JobID ArrayTaskID ArrayJobID HetJobID HetJobOffset State exit_code RestartCnt NodeList
BatchFlag BatchHost"""
_FREE = "UserName Name Reason WorkDir StdOut StdErr"


def jobs(*ids: str, sluids: bool) -> Question[Record]:
    """Each record is right unless it has a flag, which squeue prints in place of the state."""
    names = ["SLUID", *_PLAIN.split()] if sluids else _PLAIN.split()
    fields = [f"{name}:0|" for name in names]
    fields += [f"{name}:0{as_text.MARK}" for name in _FREE.split()]
    only = "".join(f" --jobs={shlex.quote(job)}" for job in ids)
    command = as_text.squeue(f"--array --states=all --sort=i{only}", fields)
    return Question((command,), functools.partial(_read, sluids=sluids))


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
    array, het, offset, word, status, restarts, nodes, batch, host, user = head.split("|", 9)
    state = job_state(word)
    if out == f"{folder}/slurm-{'%A_%a' if is_task else '%j'}.out":
        out = ""
    out, err = ("" if path == "(null)" else path for path in (out, err))
    return Record(
        job=int(het if het.isdecimal() else array),
        task=None,
        component=int(offset) if het.isdecimal() else None,
        name=name,
        user=user,
        state=state,
        flags=frozenset({word} - {state}),
        **as_text.reason_fields(reason),
        status=exit_status(status),
        nodes=nodes,
        restarts=int(restarts),
        batch_host="" if host in ("n/a", "(null)") else host,
        files=Files("", "/dev/null", "") if batch == "0" else Files(folder, out, err),
    )
