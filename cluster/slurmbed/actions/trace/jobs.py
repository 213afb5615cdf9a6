"""The jobs that Slurm knows, which give the timeline its names and the steps that ran no hook."""

import json
from dataclasses import dataclass

import hostlist

from slurmbed.actions.jobs.history import first_visible
from slurmbed.actions.jobs.records import FINAL, from_json
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import LIB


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


def ask(deployment: Deployment, *argv: str) -> str | None:
    """Return a Slurm command's output, or None soon if no controller serves."""
    replies = deployment.everywhere([f"{LIB}/ask-here", *argv], deployment.plan.named("controller"))
    return next((reply.output for reply in replies.values() if reply.status == 0), None)


def fetch(deployment: Deployment) -> list[JobRow] | None:
    """Return the jobs since the last reset, or None if no controller serves."""
    if (output := ask(deployment, "scontrol", "--all", "--json", "show", "jobs")) is None:
        return None
    first = first_visible(deployment)
    records = [each for info in json.loads(output)["jobs"] for each in from_json(info)]
    return [
        JobRow(
            id=each.id,
            name=each.name,
            user=each.user,
            state=each.state,
            nodes=tuple(hostlist.expand_hostlist(each.nodes)),
            start=each.info["start_time"]["number"] if each.nodes else None,
            end=each.info["end_time"]["number"] if each.state in FINAL else None,
        )
        for each in sorted(records, key=lambda each: each.key)
        if each.job >= first
    ]
