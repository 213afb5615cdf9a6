"""slurm_notifier.so's side: turns a SPANK callback into an event, and publishes it."""

import os

from _slurmbed_ffi import ffi

from slurmbed_runtime import trace
from slurmbed_runtime.bridge import slurm
from slurmbed_runtime.bridge.spank import Spank
from slurmbed_runtime.notifier import events
from slurmbed_runtime.notifier.options import Options
from slurmbed_runtime.notifier.publisher import Publisher

NAME = "spank/slurm_notifier"

_ITEMS = {
    "job_id": "S_JOB_ID",
    "step_id": "S_JOB_STEPID",
    "nodeid": "S_JOB_NODEID",
    "uid": "S_JOB_UID",
    "gid": "S_JOB_GID",
    "alloc_mb": "S_STEP_ALLOC_MEM",
    "ncpus": "S_JOB_NCPUS",
    "nnodes": "S_JOB_NNODES",
    "local_tasks": "S_JOB_LOCAL_TASK_COUNT",
    "total_tasks": "S_JOB_TOTAL_TASK_COUNT",
}

_publisher = Publisher()
_unshown: dict[str, str] = {}
"""`user_debug` text of the events that precede a task's stderr, by event."""


def notify(
    handle: int, argc: int, argv: int, event: str, task: tuple[int, int, int, int], patience: int
) -> None:
    options, spank = Options(slurm.strings(ffi.cast("char **", argv), argc)), Spank(handle)
    task_id, rank, pid, status = task
    of_task = {
        "task_id": task_id,
        "task_global_id": rank,
        "task_pid": pid if pid > 0 else os.getpid(),
        "task_exit_status": status,
    }

    def number(field: str) -> int:
        try:
            return of_task[field] if field in of_task else spank.number(_ITEMS[field])
        except LookupError:
            return 0

    of_job = events.is_of_job(event)
    id = str(number("job_id")) if of_job else f"{number('job_id')}.{number('step_id')}"
    call = trace.enter(NAME, event, id, task_id if event.startswith("task") else None, None)
    env = os.environ if of_job else spank.environment()
    data = events.render(event, os.uname().nodename, trace.now(), number, env)
    timeout = min(options.timeout, patience / 2 or options.timeout)
    failures = _publisher.publish(options.clients, options.stream, data, timeout)
    error = "\n".join(f"{client}: {reason}" for client, reason in failures.items())
    # The result is SPANK's: a subscriber's trouble is never the job's.
    trace.leave(call, 0, error)

    outcomes = (f"{client}: {failures.get(client, 'acknowledged')}" for client in options.clients)
    lines = [f"slurm_notifier: [{event}] {text}" for text in (data.decode(), *outcomes)]
    if not options.user_debug or of_job:
        for line in lines:
            slurm.log("debug2", line)
    elif event in ("step_init", "task_init_priv"):
        _unshown[event] = "\n".join([*lines, ""])
    else:
        _show("\n".join([*lines, ""]))


def show_debug(task_id: int) -> None:
    for event, text in _unshown.items():
        if task_id == 0 or event != "step_init":
            _show(text)


def _show(text: str) -> None:
    """slurmstepd's own stderr is that of its first task."""
    try:
        os.write(2, text.encode())
    except OSError:
        slurm.log("debug2", text)
