"""Ask Slurm about jobs, and remember the answers for when it has purged them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from slurmbed.actions.jobs.records import FINAL, Record, from_completion_log, from_json
from slurmbed.base.errors import CommandError, CommandTimeout, SlurmbedError
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import Disconnected
from slurmbed.live import record
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.jobs import COMPLETION_LOG

_TAKEOVER = 120


def show(deployment: Deployment, entity: str, *names: str) -> list[dict[str, Any]] | NotYet:
    """Return the items of `scontrol show`, or why no controller gave them."""
    # Slurm cuts a long list of array tasks short unless told not to.
    argv = ["env", "SLURM_BITSTR_LEN=0", "scontrol", "--json", "show", entity, *names]
    try:
        done = deployment.run(deployment.live_host(), argv, check=False)
    except (Disconnected, CommandError, CommandTimeout) as error:
        return NotYet(str(error))
    try:
        reply = json.loads(decode(done.stdout))
    except ValueError:
        reply = {"errors": [{"error": decode(done.stderr or done.stdout).strip()}]}
    problems = [each["error"] or each["description"] for each in reply["errors"]]
    if done.returncode and not problems:
        problems = [decode(done.stderr).strip()]
    if problems and "Invalid job id" not in problems[0]:
        return NotYet(f"no answer from slurmctld: {problems[0]}")
    if items := list(reply.get(f"{entity}s", [])):
        return items
    # While controllers change places, 24.11 gives an empty, undated list and no error. It gives
    # the same for a job it does not know, so only the whole list tells the two apart.
    if names:
        everything = show(deployment, entity)
        if isinstance(everything, NotYet):
            return everything
        keys = ("name",) if entity == "node" else ("job_id", "array_job_id", "het_job_id")
        return [item for item in everything if any(_text(item[key]) in names for key in keys)]
    if entity != "step" and not reply.get("last_update", {}).get("number"):
        return NotYet("no answer from slurmctld")
    return []


def _text(value: Any) -> str:
    return str(value["number"] if isinstance(value, dict) else value)


def show_now(deployment: Deployment, entity: str, *names: str) -> list[dict[str, Any]]:
    """As `show`, but raise if there is no answer, once a backup has had time to take over."""
    if len(deployment.plan.named("controller")) > 1:
        return wait_for("a controller", lambda: show(deployment, entity, *names), _TAKEOVER)
    if isinstance(items := show(deployment, entity, *names), NotYet):
        raise SlurmbedError(items.seen)
    return items


def first_visible(deployment: Deployment) -> int:
    """Return the lowest id of the jobs since the last reset."""
    return int(record.read(deployment).get("first_job", 0))


def completed(deployment: Deployment) -> list[Record]:
    """Return how each job in the completion log last ended."""
    lines = from_completion_log(decode(deployment.read_shared(COMPLETION_LOG)))
    latest = {line.raw_id: line for line in lines}
    return [line for line in latest.values() if line.state in FINAL]


def all_records(deployment: Deployment) -> list[Record]:
    """Return every job, array task and het component since the last reset, in order."""
    live = [each for item in show_now(deployment, "job") for each in from_json(item)]
    held = {each.raw_id for each in live}
    purged = [each for each in completed(deployment) if each.raw_id not in held]
    first = first_visible(deployment)
    return sorted((each for each in live + purged if each.job >= first), key=lambda each: each.key)


class History:
    """All parts of one job, as last seen."""

    def __init__(
        self, deployment: Deployment, job: int, owner: str, seen: Sequence[Record] = ()
    ) -> None:
        self.deployment, self.job, self.owner = deployment, job, owner
        self._parts = {each.key: each for each in seen}

    def read(self) -> list[Record]:
        return self._update(show_now(self.deployment, "job", str(self.job)))

    def probe(self) -> list[Record] | NotYet:
        items = show(self.deployment, "job", str(self.job))
        return items if isinstance(items, NotYet) else self._update(items)

    def _update(self, items: list[dict[str, Any]]) -> list[Record]:
        live = {each.key: each for item in items for each in from_json(item)}
        self._parts |= live
        gone = [each for key, each in self._parts.items() if key not in live and not each.ended]
        if gone or not self._parts:
            self._recall(gone, some_live=bool(live))
        return [self._parts[key] for key in sorted(self._parts)]

    def _recall(self, gone: list[Record], *, some_live: bool) -> None:
        logged = {each.key: each for each in completed(self.deployment) if each.job == self.job}
        if not self._parts:
            self._parts = logged
        for part in gone:
            if end := logged.get(part.key):
                self._parts[part.key] = replace(
                    end,
                    restarts=part.restarts,
                    batch_host=part.batch_host,
                    stdout=part.stdout,
                    stderr=part.stderr,
                )
            elif part.task is not None and part.state == "PENDING" and (some_live or logged):
                # A task that is cancelled before it has a record of its own leaves none.
                self._parts[part.key] = replace(part, state="CANCELLED", reason="")
            else:
                raise SlurmbedError(
                    f"Slurm has forgotten job {part.id} (see MinJobAge), and no completion log "
                    f"says how it ended; last seen: {part}"
                )
        if not self._parts:
            raise SlurmbedError(f"Slurm knows no job {self.job}")
