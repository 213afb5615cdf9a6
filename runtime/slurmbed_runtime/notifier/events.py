"""The six events, with the names, fields and order that LDMS's plugin gives them."""

import json
from collections.abc import Callable, Mapping

_SIZES = "ncpus nnodes local_tasks total_tasks"
_TASK = "job_id step_id task_id task_global_id task_pid nodeid"
_EVENTS = {
    "init": ("job", f"job_id nodeid uid gid {_SIZES}"),
    "step_init": ("step", f"job_id nodeid step_id alloc_mb {_SIZES}"),
    "task_init_priv": ("task", f"{_TASK} uid gid {_SIZES}"),
    "task_exit": ("task", f"{_TASK} task_exit_status"),
    "step_exit": ("step", "job_id nodeid step_id"),
    "exit": ("job", "job_id nodeid"),
}
_SUBSCRIBER_DATA_LIMIT = 4095


def is_of_job(event: str) -> bool:
    """Whether the event comes from a prolog or an epilog, and not from a step."""
    return _EVENTS[event][0] == "job"


def render(
    event: str, host: str, now: float, number: Callable[[str], int], env: Mapping[str, str]
) -> bytes:
    """Return an event's JSON. `number` gives a numeric field, or 0 where Slurm has none."""
    subject, fields = _EVENTS[event]
    data: dict[str, object] = {}
    if event == "step_init":
        data["subscriber_data"] = _subscriber_data(env.get("SUBSCRIBER_DATA", ""))
        data["job_name"] = _unicode(env.get("SLURM_JOB_NAME", ""))
        data["job_user"] = _unicode(env.get("SLURM_JOB_USER", ""))
    data |= {field: _signed(number(field)) for field in fields.split()}
    workflow = env.get("WORKFLOW_ID", env.get("SPANK_WORKFLOW_ID"))
    data["workflow_id"] = workflow and _unicode(workflow)
    where = "prolog/epilog" if subject == "job" else "slurmstepd"
    return _dump(
        {
            "schema": f"slurm_{subject}_data",
            "event": event,
            "timestamp": int(now),
            "context": f"{host}({where}),{number('job_id')},{number('step_id')}",
            "data": data,
        }
    )


def _dump(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()


def _subscriber_data(text: str) -> object:
    try:
        if len(text.encode()) <= _SUBSCRIBER_DATA_LIMIT:
            value = json.loads(text)
            # Python reads NaN, 1e999 and half a surrogate pair, which no JSON can hold.
            _dump([[value]])
            return value
    except (ValueError, RecursionError):
        pass
    return {}


def _unicode(text: str) -> str:
    """Replace the bytes that were not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _signed(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31
