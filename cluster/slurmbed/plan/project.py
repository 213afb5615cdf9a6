"""A user's project on the hosts: its mounts and its image layers."""

from slurmbed.plan.draft import Draft
from slurmbed.spec.model import Spec
from slurmbed_images.layers import Layer, own_files


def add(draft: Draft) -> None:
    """Mount the user's folders on every host."""


def below_bridge(spec: Spec, slurm: str) -> list[Layer]:
    """Return the layers that change Slurm itself."""
    return []


def above_bridge(spec: Spec, slurm: str) -> list[Layer]:
    """Return the layers with the user's packages and code."""
    accounting = spec.accounting or "accounting" in spec.features
    return [Layer("database", own_files("database"))] if accounting else []
