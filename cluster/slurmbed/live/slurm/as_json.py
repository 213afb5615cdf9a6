"""Ask with `scontrol --json`, which has every field exactly."""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import hostlist

from slurmbed.base.waiting import NoAnswer
from slurmbed.live.slurm.question import Question
from slurmbed.live.slurm.records import NEVER, NodeRecord, PartitionSnapshot, Record, Step
from slurmbed.model.build import Build
from slurmbed.slurm_text.messages import Phrase

Json = Mapping[str, Any]
T = TypeVar("T")

# SLURM_BITSTR_LEN=0 keeps Slurm from cutting a long list of array tasks short.
_SHOW = "SLURM_BITSTR_LEN=0 scontrol --all --json show"


def suits(build: Build) -> bool:
    return build.has("json") and build.release.has_settled_json


def jobs(*ids: str) -> Question[Record]:
    return _show("job", ids, _jobs)


def steps() -> Question[tuple[str, Step]]:
    return _show("step", (), lambda info: [_step(info)])


def nodes(*names: str) -> Question[NodeRecord]:
    return _show("node", names, lambda info: [_node(info)])


def partitions() -> Question[PartitionSnapshot]:
    return _show("partition", (), lambda info: [_partition(info)])


def _show(entity: str, names: tuple[str, ...], read: Callable[[Json], list[T]]) -> Question[T]:
    def read_all(printed: str) -> list[T]:
        return [item for info in table(entity, printed, whole=not names) for item in read(info)]

    return Question(f"{_SHOW} {shlex.join([entity, *names])}", read_all)


def table(entity: str, printed: str, *, whole: bool = True) -> list[Json]:
    """Return the items in `scontrol --json show ENTITY`. An answer is whole, or it is an error."""
    try:
        reply = json.loads(printed)
        problems = [error["error"] or error["description"] for error in reply["errors"]]
    except (ValueError, KeyError):
        raise NoAnswer(f"no answer from slurmctld: {printed.strip()[-500:]}") from None
    if problems and not Phrase.UNKNOWN_JOB.search(problems[0]):
        raise NoAnswer(f"no answer from slurmctld: {problems[0]}")
    items = list(reply.get(f"{entity}s", []))
    # While controllers change places, scontrol succeeds with an empty, undated table.
    if whole and not items and entity != "step" and not reply.get("last_update", {}).get("number"):
        raise NoAnswer(f"no answer from slurmctld: no table of {entity}s")
    return items


def _jobs(info: Json) -> list[Record]:
    """Read one item of `scontrol show job --json`, which may stand for many pending tasks."""
    array, het = _number(info["array_job_id"]), _number(info["het_job_id"])
    tasks = _task_ids(info["array_task_string"]) or [_number(info["array_task_id"])]
    signal = _number(info["exit_code"]["signal"]["id"])
    reason = info["state_reason"]
    if reason == "None" or NEVER.fullmatch(info["state_description"]):
        reason = info["state_description"]
    return [
        Record(
            job=array or het or info["job_id"],
            task=task if array else None,
            component=_number(info["het_job_offset"]) if het else None,
            name=info["name"],
            user=info["user_name"],
            state=info["job_state"][0],
            flags=frozenset(info["job_state"][1:]),
            reason=reason,
            status=128 + signal if signal else _number(info["exit_code"]["return_code"]) or 0,
            nodes=info["nodes"],
            restarts=info["restart_cnt"],
            raw_id=info["job_id"],
            batch_host=info["batch_host"],
            description=info["state_description"],
            held=bool(info["hold"]),
            shares_record=bool(array) and not info["array_task_id"]["set"],
            partition=info["partition"],
            comment=info["comment"],
            cpus=_positive(info["cpus"]) or 0,
            time_limit=_positive(info["time_limit"]),
            submit_time=_positive(info["submit_time"]) or 0,
            start_time=_positive(info["start_time"]),
            suspend_time=_positive(info["suspend_time"]),
            end_time=_positive(info["end_time"]),
            info=info,
        )
        for task in tasks
    ]


def _step(info: Json) -> tuple[str, Step]:
    """Return a step, after its job's id."""
    job, _, own = info["id"].partition(".")
    nodes = hostlist.expand_hostlist(info["nodes"])
    return job, Step(own, info["name"], info["state"][0], nodes, info["number_tasks"])


def _node(info: Json) -> NodeRecord:
    return NodeRecord(
        name=info["name"],
        state="+".join(info["state"]),
        reason=info["reason"],
        version=info.get("version") or "",
        features=tuple(info["active_features"]),
        partitions=tuple(info["partitions"]),
        resumes=bool(info["resume_after"]["number"]),
        info=info,
    )


def _partition(info: Json) -> PartitionSnapshot:
    return PartitionSnapshot(
        name=info["name"],
        state="+".join(info["partition"]["state"]),
        nodes=info["nodes"]["configured"],
        time_limit=_positive(info["maximums"]["time"]),
        priority_tier=info["priority"]["tier"],
    )


def _number(value: Json) -> int | None:
    return int(value["number"]) if value["set"] else None


def _task_ids(text: str) -> list[int | None]:
    spans = re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", text.partition("%")[0])
    return [
        task
        for first, last, step in spans
        for task in range(int(first), int(last or first) + 1, int(step or 1))
    ]


def _positive(value: Json) -> int | None:
    return None if value["infinite"] else _number(value) or None
