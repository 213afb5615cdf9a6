"""The faults in force. They lie in the cluster's record, so any process can undo them."""

from collections.abc import Sequence

from pydantic import ValidationError

from slurmbed.actions.faults.model import ENTRIES, Entry
from slurmbed.base.errors import SlurmbedError
from slurmbed.live.deployment import Deployment


def read(deployment: Deployment) -> list[Entry]:
    try:
        return ENTRIES.validate_python(deployment.volume.record().get("faults") or [])
    except ValidationError:
        raise SlurmbedError(
            f"the cluster {deployment.name!r} has a fault that only a newer slurmbed knows"
        ) from None


def write(deployment: Deployment, entries: Sequence[Entry]) -> None:
    deployment.volume.note(faults=ENTRIES.dump_python(list(entries), mode="json"))
