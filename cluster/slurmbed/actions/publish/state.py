"""What has been published and staged. It has a file of its own, as scripts can be large."""

import json
from dataclasses import dataclass

from slurmbed.actions.publish.edits import FIELDS, with_files
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.make import replan
from slurmbed.model.plan.model import Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import Shared

VERSION = 1


@dataclass(frozen=True)
class State:
    """`live` is what was last published, and `staged` is what the controllers have on disk."""

    live: Plan
    staged: Plan

    def file(self) -> File:
        stored = {"version": VERSION, "live": _dump(self.live)}
        if self.staged is not self.live:
            stored["staged"] = _dump(self.staged)
        return File(json.dumps(stored).encode(), 0o600)


def _dump(plan: Plan) -> object:
    return plan.spec.model_dump(mode="json", include={*FIELDS})


def stored_specs(deployment: Deployment) -> list[Spec]:
    """Return the published spec and then any staged one, or none before the first change."""
    stored = deployment.volume.read_json(Shared.PUBLISHED, VERSION)
    dumps = (json.dumps(stored[key]) for key in ("live", "staged") if key in stored)
    return [with_files(deployment.plan.spec, Spec.model_validate_json(dump)) for dump in dumps]


def current(deployment: Deployment) -> State:
    """Before the first change, both plans are the boot's own."""
    boot = deployment.plan
    plans = [replan(boot, spec) for spec in stored_specs(deployment)] or [boot]
    return State(plans[0], plans[-1])


def mark(deployment: Deployment, **changed: bool) -> None:
    """Note in the cluster's record that there is something to undo."""
    section = deployment.volume.record().get("published") or {}
    if not changed.items() <= section.items():
        deployment.volume.note(published={**section, **changed})
