"""What a PrEp callback is told."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from slurmbed_runtime.step_id import NO_VAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_UNITS = "KMGTP"


@dataclass(frozen=True)
class Job:
    """One job: a single array task or het component. What the job does not have is None."""

    id: int
    name: str
    user: str
    uid: int
    group: str
    gid: int
    partition: str
    nodes: tuple[str, ...] = ()
    state: str = "RUNNING"
    batch: bool = True
    work_dir: str = ""
    account: str | None = None
    qos: str | None = None
    reservation: str | None = None
    constraints: str | None = None
    comment: str | None = None
    array_job_id: int | None = None
    array_task_id: int | None = None
    het_job_id: int | None = None
    het_job_offset: int | None = None
    tres: Mapping[str, int] = field(default_factory=dict)
    """What is allocated, such as `{"cpu": 2, "mem": 4096, "node": 1}`. Sizes are in MiB."""
    tres_requested: Mapping[str, int] = field(default_factory=dict)
    time_limit: int | None = None
    """In minutes."""
    submit_time: int | None = None
    start_time: int | None = None
    end_time: int | None = None
    """Seconds since the epoch. Until the job ends, when its time limit will."""
    restart_count: int = 0
    exit_code: int | None = None
    """Known in `epilog` and `epilog_slurmctld`. As in `subprocess`, -N means signal N."""
    derived_exit_code: int | None = None
    """The highest of the job's steps."""


@dataclass(frozen=True)
class Task:
    """One task. `step` is a number, `batch` or `interactive`; `id` is node-local."""

    step: str
    id: int
    rank: int
    env: dict[str, str] = field(default_factory=dict, repr=False)


def read_job(record: Mapping[str, Any], script_env: Mapping[str, str]) -> Job:
    """Make a job from the controller's record and the environment of Slurm's script."""
    state = record["job_state"]
    start, end = record["start_time"] or None, record["end_time"] or None
    if state in ("PENDING", "RUNNING", "SUSPENDED"):
        # In an epilog, the job was requeued or the record is an old one.
        keys = ("SLURM_JOB_EXIT_CODE", "SLURM_JOB_DERIVED_EC")
        codes = [_exit_code(script_env.get(key)) for key in keys]
    else:
        codes = [_exit_code(record[key]) for key in ("exit_code", "derived_ec")]
    if state == "PENDING":
        # The record's times are already estimates for the next run.
        start, end = int(script_env.get("SLURM_JOB_START_TIME", 0)) or None, None
    array, het = _number(record["array_job_id"]) or None, _number(record["het_job_id"]) or None
    return Job(
        id=record["job_id"],
        name=record["name"],
        user=record["user_name"],
        uid=record["user_id"],
        group=record["group_name"],
        gid=record["group_id"],
        partition=record["partition"],
        nodes=tuple(record["nodes"]),
        state=state,
        batch=bool(record["batch_flag"]),
        work_dir=record["work_dir"],
        account=record["account"] or None,
        qos=record["qos"] or None,
        reservation=record["resv_name"] or None,
        constraints=record["features"] or None,
        comment=record["comment"] or None,
        array_job_id=array,
        array_task_id=array and _number(record["array_task_id"]),
        het_job_id=het,
        het_job_offset=het and _number(record["het_job_offset"]),
        tres=_tres(record["tres_alloc_str"]),
        tres_requested=_tres(record["tres_req_str"]),
        time_limit=_number(record["time_limit"]),
        submit_time=record["submit_time"] or None,
        start_time=start,
        end_time=end,
        restart_count=record["restart_cnt"],
        exit_code=codes[0],
        derived_exit_code=codes[1],
    )


def _number(value: int) -> int | None:
    return value if value < NO_VAL else None


def _tres(text: str) -> dict[str, int]:
    counts = {}
    for item in filter(None, text.split(",")):
        name, _, value = item.rpartition("=")
        scale = 1024 ** (_UNITS.index(value[-1]) + 1) if value[-1] in _UNITS else 1
        if scale > 1 and (name in ("mem", "vmem") or name.startswith("bb/")):
            counts[name] = round(float(value[:-1]) * scale / 1024**2)
        else:
            counts[name] = round(float(value.rstrip(_UNITS)) * scale)
    return counts


def _exit_code(wait_status: int | str | None) -> int | None:
    # Slurm has marks of its own, such as NO_VAL, above any wait status.
    if wait_status is None or (status := int(wait_status)) > 0xFFFF:
        return None
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
