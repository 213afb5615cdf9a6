"""The jobs that Slurm knows, which give the timeline its names and the steps that ran no hook."""

from dataclasses import dataclass

import hostlist

from slurmbed.base.waiting import NoAnswer
from slurmbed.live.deployment import Deployment
from slurmbed.slurm_text.states import FINAL


@dataclass(frozen=True)
class JobRow:
    """`start` and `end` are whole seconds, or None where they are still to come."""

    id: str
    name: str
    user: str
    state: str
    nodes: tuple[str, ...]
    start: int | None
    end: int | None


def fetch(deployment: Deployment) -> list[JobRow] | None:
    """Return the jobs since the last reset, or None if no controller serves."""
    try:
        records = deployment.slurm.at_controller().jobs()
    except NoAnswer:
        return None
    return [
        JobRow(
            id=job.id,
            name=job.name,
            user=job.user,
            state=job.state,
            nodes=tuple(hostlist.expand_hostlist(job.nodes)),
            start=job.start_time if job.nodes else None,
            end=job.end_time if job.state in FINAL else None,
        )
        for job in records
    ]
