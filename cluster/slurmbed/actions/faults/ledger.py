"""The faults in force. They lie in the cluster's record, so any process can undo them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from pydantic import ValidationError

from slurmbed.actions.faults.model import ENTRIES, Entry
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.local_state import file_lock
from slurmbed.engine import inventory
from slurmbed.live import record
from slurmbed.live.deployment import Deployment


def lock(deployment: Deployment) -> AbstractContextManager[object]:
    """Return the lock to hold from reading the faults to writing them."""
    folder = inventory.local_folder(deployment.id)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return file_lock(folder / "faults.lock")


def read(deployment: Deployment) -> list[Entry]:
    try:
        return ENTRIES.validate_python(record.read(deployment).get("faults") or [])
    except ValidationError:
        raise SlurmbedError(
            f"the cluster {deployment.name!r} has a fault that only a newer slurmbed knows"
        ) from None


def write(deployment: Deployment, entries: Sequence[Entry]) -> None:
    record.update(deployment, faults=ENTRIES.dump_python(list(entries), mode="json"))
