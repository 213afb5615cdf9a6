"""What has been published and staged. It has a file of its own, as scripts can be large."""

import json
from dataclasses import dataclass

from slurmbed.actions.publish.edits import FIELDS
from slurmbed.live.deployment import Deployment
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import Shared

VERSION = 1


@dataclass(frozen=True)
class State:
    """`live` is what was last published, and `staged` is what the controllers have on disk."""

    live: Spec
    staged: Spec

    def file(self) -> File:
        specs = {"live": self.live, "staged": self.staged}
        if self.staged is self.live:
            del specs["staged"]
        dumps = {
            key: spec.model_dump(mode="json", include={*FIELDS}) for key, spec in specs.items()
        }
        return File(json.dumps({"version": VERSION, **dumps}).encode(), 0o600)


def read(deployment: Deployment) -> State | None:
    """Return None while the cluster has the files that it booted with."""
    if not (stored := deployment.volume.read_json(Shared.PUBLISHED, VERSION)):
        return None

    def spec(key: str) -> Spec:
        part = Spec.model_validate_json(json.dumps(stored[key]))
        return deployment.plan.spec.model_copy(
            update={name: getattr(part, name) for name in FIELDS}
        )

    live = spec("live")
    return State(live, spec("staged") if "staged" in stored else live)


def current(deployment: Deployment) -> State:
    return read(deployment) or State(deployment.plan.spec, deployment.plan.spec)


def mark(deployment: Deployment, **changed: bool) -> None:
    """Note in the cluster's record that there is something to undo."""
    section = deployment.volume.record().get("published") or {}
    if not changed.items() <= section.items():
        deployment.volume.note(published={**section, **changed})
