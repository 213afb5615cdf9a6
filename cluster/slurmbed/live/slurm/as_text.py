"""Ask without JSON, in ways that every release and build of Slurm knows.

Users' text could pass for scontrol's own fields, so jobs and steps come from squeue, with a mark
after each field that no user can foresee.
"""

import re
import secrets
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

import hostlist

from slurmbed.base.waiting import NoAnswer
from slurmbed.live.slurm import patterns
from slurmbed.live.slurm.question import Question
from slurmbed.live.slurm.records import NodeRecord, PartitionSnapshot, Record, Step
from slurmbed.slurm_text import records
from slurmbed.slurm_text.records import Fields
from slurmbed.slurm_text.states import FINAL, job_state
from slurmbed.slurm_text.times import minutes

_SETTINGS = "SLURM_BITSTR_LEN=0 SLURM_TIME_FORMAT=%s"
_SHOW = f"{_SETTINGS} scontrol --all show"
MARK = f"~{secrets.token_hex(8)}~"
# The line between the outputs of squeue and scontrol.
_THEN = secrets.token_hex(8)
JOB_FIELDS = """JobID ArrayJobID ArrayTaskID HetJobID HetJobOffset Name UserName State Reason
exit_code NodeList RestartCnt BatchFlag BatchHost PriorityLong Partition
Comment NumCPUs TimeLimit TimeUsed SubmitTime StartTime EndTime"""
_STEP_FIELDS = "StepID StepName StepState Nodes"
# Slurm prints a description in place of the reason.
_DESCRIBED = {"ReqNodeNotAvail": "ReqNodeNotAvail", "Nodes required for job": "Resources"}


def jobs(*ids: str) -> Question[Record]:
    only = "".join(f" --jobs={shlex.quote(job)}" for job in ids)
    show = f"{_SHOW} {shlex.join(['job', *ids])}"
    return Question(_list_and_show(f"--array --states=all{only}", JOB_FIELDS, show), _read_jobs)


def steps() -> Question[tuple[str, Step]]:
    return Question(_list_and_show("--steps", _STEP_FIELDS, f"{_SHOW} step"), _read_steps)


def nodes(*names: str) -> Question[NodeRecord]:
    def read(printed: str) -> list[NodeRecord]:
        if not (found := records.blocks(printed, "NodeName")) and not names:
            raise NoAnswer("no answer from slurmctld: no table of nodes")
        return [*map(_node, found)]

    return Question(f"{_SHOW} {shlex.join(['node', *names])}", read)


def partitions() -> Question[PartitionSnapshot]:
    return Question(
        f"{_SHOW} partition",
        lambda text: [*map(_partition, records.blocks(text, "PartitionName"))],
    )


def with_ending(record: Record, log: Sequence[Record]) -> Record:
    """Give a job that is completing the state that the completion log has for its run."""
    if not hides_end(record) or not (runs := [r for r in log if r.raw_id == record.raw_id]):
        return record
    # Only a job that is cancelled while its requeue completes gets no line for that.
    state = runs[-1].state if len(runs) > record.restarts else "CANCELLED"
    return replace(record, state=state) if state in FINAL else record


def hides_end(record: Record) -> bool:
    return record.state == "RUNNING" and bool(record.flags & {"COMPLETING", "STAGE_OUT"})


def straddles_suspension(record: Record) -> bool:
    """Say whether a job was suspended or resumed between squeue's answer and scontrol's."""
    return {record.state, record.info.get("JobState")} == {"RUNNING", "SUSPENDED"}


def squeue(options: str, layout: Sequence[str]) -> str:
    return f"{_SETTINGS} squeue --all --noheader {options} --Format={shlex.quote(','.join(layout))}"


def cells(printed: str, count: int) -> Iterator[tuple[str, ...]]:
    """Return squeue's rows, each of which has `count` fields that end in the mark."""
    *found, rest = printed.split(MARK)
    if rest.strip() or len(found) % count:
        raise NoAnswer(f"no answer from slurmctld: {printed.strip()[-500:]}")
    return zip(*[iter(found)] * count, strict=True)


def basic_record(row: Fields) -> Record:
    """Read the fields that `brief_query` asks for too, but for the ids of an array's task."""
    het, state = _number(row["HetJobID"]), job_state(row["State"])
    why = "" if row["Reason"] == "None" else row["Reason"]
    return Record(
        job=het or int(row["ArrayJobID"]),
        task=None,
        component=int(row["HetJobOffset"]) if het else None,
        name=row["Name"],
        user=row["UserName"],
        state=state,
        flags=frozenset({row["State"]} - {state}),
        reason=next((code for start, code in _DESCRIBED.items() if why.startswith(start)), why),
        description=why if " " in why else "",
        status=records.exit_status(row["exit_code"]),
        nodes=row["NodeList"],
        restarts=int(row["RestartCnt"]),
        batch_host="" if row["BatchHost"] == "n/a" else records.value(row["BatchHost"]),
    )


def _list_and_show(options: str, fields: str, show: str) -> str:
    listing = squeue(options, [f"{field}:0{MARK}" for field in fields.split()])
    return f"{listing} && echo {_THEN} && {show}"


def _rows(printed: str, fields: str) -> list[Fields]:
    names = fields.split()
    rows = cells(printed, len(names))
    return [dict(zip(names, [row[0].strip(), *row[1:]], strict=True)) for row in rows]


def _read_jobs(printed: str) -> list[Record]:
    listed, _, shown = printed.partition(f"{_THEN}\n")
    details = {block["JobId"]: block for block in reversed(records.blocks(shown, "JobId"))}
    return [_job(row, details.get(row["JobID"], {})) for row in _rows(listed, JOB_FIELDS)]


def _job(row: Fields, shown: Fields) -> Record:
    if row["BatchFlag"] == "0":
        row = row | {"BatchHost": shown.get("BatchHost", "")}
    job = basic_record(row)
    started, ended = _number(row["StartTime"]), _number(row["EndTime"])
    # One that was requeued has used no time, and has the times that are expected of its next run.
    requeued = job.restarts and row["TimeUsed"] == "0:00" and ended != (started or 0)
    comment = row["Comment"] if "Comment" in shown else records.value(row["Comment"])
    return replace(
        job,
        task=_number(row["ArrayTaskID"]),
        raw_id=int(row["JobID"]),
        state="PENDING" if requeued and "COMPLETING" in job.flags else job.state,
        held=row["PriorityLong"] == "0",
        shares_record=_shares_record(row, shown),
        partition=row["Partition"],
        comment=comment,
        cpus=int(row["NumCPUs"]),
        time_limit=minutes(row["TimeLimit"]) or None,
        submit_time=_number(row["SubmitTime"]) or 0,
        start_time=started,
        suspend_time=_number(shown.get("SuspendTime", "")),
        end_time=ended,
        info={**shown, "JobName": row["Name"], **({"Comment": comment} if comment else {})},
    )


def _shares_record(row: Fields, shown: Fields) -> bool:
    if (tasks := shown.get("ArrayTaskId")) is None:
        return False
    # A list of one task looks like that task, which gets the record for itself as it starts.
    waits = (row["JobID"], row["State"], row["RestartCnt"]) == (row["ArrayJobID"], "PENDING", "0")
    return waits or _number(tasks) in (None, patterns.NO_TASK)


def _read_steps(printed: str) -> list[tuple[str, Step]]:
    listed, _, shown = printed.partition(f"{_THEN}\n")
    tasks = {
        step["StepId"]: step.get("Tasks", "") for step in reversed(records.blocks(shown, "StepId"))
    }
    found = []
    for row in _rows(listed, _STEP_FIELDS):
        # One that has ended between the two commands runs no more.
        if (count := _number(tasks.get(row["StepID"], ""))) is not None:
            job, _, own = row["StepID"].partition(".")
            hosts = hostlist.expand_hostlist(row["Nodes"])
            found.append((job, Step(own, row["StepName"], row["StepState"], hosts, count)))
    return found


def _node(shown: Fields) -> NodeRecord:
    return NodeRecord(
        name=shown["NodeName"],
        state=shown.get("State", ""),
        # Slurm adds who gave the reason, and when.
        reason=re.sub(r"(?m) \[[^\s@]+@\d+\]$", "", shown.get("Reason", ""), count=1),
        version=records.value(shown.get("Version", "")),
        features=_items(shown.get("ActiveFeatures", "")),
        partitions=_items(shown.get("Partitions", "")),
        resumes=bool(_number(shown.get("ResumeAfterTime", ""))),
        info=shown,
    )


def _partition(shown: Fields) -> PartitionSnapshot:
    return PartitionSnapshot(
        name=shown["PartitionName"],
        state=shown["State"],
        nodes=records.value(shown["Nodes"]),
        time_limit=minutes(shown["MaxTime"]) or None,
        priority_tier=int(shown["PriorityTier"]),
    )


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _items(text: str) -> tuple[str, ...]:
    return tuple(filter(None, records.value(text).split(",")))
