"""The jobs that Slurm knows, which give the timeline its names and the steps that ran no hook."""

from slurmbed.base.waiting import NoAnswer
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import Record


def fetch(deployment: Deployment) -> list[Record] | None:
    """Return the jobs since the last reset, or None if no controller serves."""
    try:
        return deployment.slurm.at_controller().jobs()
    except NoAnswer:
        return None
