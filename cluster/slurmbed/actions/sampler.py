"""The table of jobs and tasks that LDMS's slurm_sampler keeps from the notifier's events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Notification = dict[str, Any]


@dataclass(frozen=True)
class SampledTask:
    """`task_exit_status` is a wait status, and None until the task has ended."""

    task_pid: int
    task_rank: int
    task_exit_status: int | None = None


@dataclass(frozen=True)
class SampledJob:
    """A job on one node, under slurm_sampler's names.

    `app_id` is the latest step. `tasks` is by node-local id, so a step overwrites earlier ones.
    """

    node: str
    job_id: int
    job_state: Literal["starting", "running", "stopping", "complete"]
    job_uid: int
    job_gid: int
    job_start: int
    workflow_id: str | None
    job_end: int | None = None
    user: str = ""
    job_name: str = ""
    job_tag: str = ""
    app_id: int = 0
    node_count: int = 0
    task_count: int = 0
    job_size: int = 0
    tasks: Mapping[int, SampledTask] = field(default_factory=dict)


def node_of(event: Notification) -> str:
    return str(event["context"]).partition("(")[0]


def tabulate(events: Iterable[Notification]) -> list[SampledJob]:
    """Return a row for each run of a job on a node. Events that follow no `init` are dropped."""
    rows: list[SampledJob] = []
    live: dict[tuple[str, int], int] = {}
    for event in events:
        key = node_of(event), event["data"]["job_id"]
        if key in live:
            rows[live[key]] = _apply(rows[live[key]], event)
            if event["event"] == "exit":
                del live[key]
        elif event["event"] == "init":
            live[key] = len(rows)
            data, now = event["data"], event["timestamp"]
            rows.append(
                SampledJob(*key, "starting", data["uid"], data["gid"], now, data.get("workflow_id"))
            )
    return sorted(rows, key=lambda row: (row.job_id, row.node))


def _apply(row: SampledJob, event: Notification) -> SampledJob:
    data = event["data"]
    match event["event"]:
        case "step_init":
            extra = data["subscriber_data"]
            tag = extra.get("job_tag") if isinstance(extra, dict) else None
            return replace(
                row,
                user=data["job_user"],
                job_name=data["job_name"],
                job_tag=tag if isinstance(tag, str) else row.job_tag,
                app_id=data["step_id"],
                node_count=data["nnodes"],
                task_count=data["local_tasks"],
                job_size=data["total_tasks"],
            )
        case "task_init_priv" | "task_exit" as name:
            task = SampledTask(
                data["task_pid"], data["task_global_id"], data.get("task_exit_status")
            )
            return replace(
                row,
                job_state="stopping" if name == "task_exit" else "running",
                tasks=dict(sorted({**row.tasks, data["task_id"]: task}.items())),
            )
        case "exit":
            return replace(row, job_state="complete", job_end=event["timestamp"])
    return row
