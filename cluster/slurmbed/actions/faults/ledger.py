"""The faults in force. They lie in the cluster's record, so any process can undo them."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from slurmbed.actions.faults.model import ENTRIES, Asleep, Entry, Hang
from slurmbed.base.errors import SlurmbedError
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import cloud
from slurmbed.model.plan.model import Plan


def read(deployment: Deployment) -> list[Entry]:
    """Return the faults, after an entry for each host that Slurm has powered down."""
    record = deployment.volume.record()
    sleepers = [Asleep(id=f"power.{host}", host=host) for host in _asleep(deployment.plan, record)]
    try:
        return [*sleepers, *ENTRIES.validate_python(record.get("faults") or [])]
    except ValidationError:
        raise SlurmbedError(
            f"the cluster {deployment.name!r} has a fault that only a newer slurmbed knows"
        ) from None


def write(deployment: Deployment, entries: Sequence[Entry]) -> None:
    faults: list[Entry] = [entry for entry in entries if not isinstance(entry, Asleep)]
    sections = {"faults": ENTRIES.dump_python(faults, mode="json")}
    if hosts := cloud.switched(deployment.plan):
        off = {entry.host for entry in entries if isinstance(entry, Asleep)}
        record = deployment.volume.record()
        changed = off ^ set(_asleep(deployment.plan, record))
        # Whether a host is on, for those that have been switched since the boot.
        switched = {host: host not in off for host in hosts if host in changed}
        sections["power"] = record.get("power", {}) | switched
    deployment.volume.note(**sections)


def hanging(deployment: Deployment) -> set[str]:
    """Return the hosts on which the shared folders hang."""
    return {entry.host for entry in read(deployment) if isinstance(entry, Hang)}


def asleep(deployment: Deployment) -> list[str]:
    """Return the hosts that Slurm has powered down."""
    plan = deployment.plan
    return _asleep(plan, deployment.volume.record()) if cloud.switched(plan) else []


def _asleep(plan: Plan, record: Mapping[str, Any]) -> list[str]:
    on = record.get("power", {})
    return [h for h in cloud.switched(plan) if not on.get(h, not cloud.starts_off(plan.hosts[h]))]
