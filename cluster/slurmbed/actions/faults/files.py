"""The hosts whose shared folders hang."""

from slurmbed.actions.faults import ledger
from slurmbed.actions.faults.model import Hang
from slurmbed.live.deployment import Deployment


def hanging(deployment: Deployment) -> set[str]:
    return {entry.host for entry in ledger.read(deployment) if isinstance(entry, Hang)}
