"""Where the job record comes from.

A node's Prolog keeps the controller's answer for the job's tasks, which so cost the controller
nothing and go on while it is away.
"""

from __future__ import annotations

import json
import os

from slurmbed_runtime.plugin import Refused
from slurmbed_runtime.prep import children
from slurmbed_runtime.prep.records import Job, read_job
from slurmbed_runtime.prep.settings import EPILOG, PROLOG, Point

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

_KEPT = "/run/slurmbed-prep/2"
"""The last part is the version of what is kept there."""


def fetch(point: Point, job_id: int, env: Mapping[str, str]) -> Callable[[], Job]:
    """Get the record now, and leave a failure to the plugins that turn out to need it."""
    path = f"{_KEPT}/{job_id}.{os.uname().nodename}.json"
    try:
        record = (point.of_task and _recall(path)) or _ask(
            job_id, None if point.of_task else env.get("SLURM_JOB_NODELIST")
        )
        if point is PROLOG:
            _keep(path, record)
    except Refused as refusal:
        if not (record := _recall(path) if point is EPILOG else {}):
            problem = refusal
    if point is EPILOG and os.path.exists(path):
        os.unlink(path)

    def job() -> Job:
        if not record:
            raise problem
        # A task's environment is the user's to forge.
        return read_job(record, {} if point.of_task else env)

    return job


def _ask(job_id: int, nodes: str | None) -> dict[str, Any]:
    def ask() -> None:
        from slurmbed_runtime.prep import controller

        answer = json.dumps(controller.record(job_id, nodes))
        with open(1, "w") as output:
            output.write(f"\0{answer}")

    # Slurm's library may print, and ends the process that it cannot serve.
    (ended,) = children.run([ask], None)
    printed, _, answer = ended.output.partition(b"\0")
    if not ended.code:
        return dict(json.loads(answer))
    reason = printed.decode(errors="replace").strip() or f"the request {ended.describe()}"
    raise Refused(f"the controller did not tell of job {job_id}: {reason}")


def _keep(path: str, record: Mapping[str, Any]) -> None:
    """Save a record for the job's group to read. Only root may write: the Epilog may trust it."""
    try:
        os.makedirs(_KEPT, exist_ok=True)
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o440)) as file:
            json.dump(record, file)
        os.chown(path, -1, record["group_id"])
    except OSError:
        pass  # The tasks will ask for themselves.


def _recall(path: str) -> dict[str, Any]:
    try:
        with open(path) as file:
            return dict(json.load(file))
    except (OSError, ValueError):
        return {}
