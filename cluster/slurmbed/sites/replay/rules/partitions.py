"""Partitions that `scontrol` has made or changed since slurm.conf was read."""

from collections.abc import Mapping

from slurmbed.slurm_text.records import Fields, value

# These decide whether and when a job starts.
_SETTINGS = (
    *("State", "TotalNodes", "MaxTime", "MaxNodes", "QoS", "PriorityTier", "PriorityJobFactor"),
    *("AllowGroups", "AllowAccounts", "AllowQos", "DenyAccounts", "DenyQos"),
)


def drifted(live: Mapping[str, Fields], written: Mapping[str, Fields]) -> list[str]:
    """Return the `live` partitions that are not as `written`."""
    return [
        name
        for name, own in live.items()
        if name not in written
        or any(key in own and value(own[key]) != written[name].get(key, "") for key in _SETTINGS)
    ]
