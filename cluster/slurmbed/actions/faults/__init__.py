"""Break a running cluster on purpose, and mend it."""

from slurmbed.actions.faults.lifecycle import Fault, active, heal, heal_quickly

__all__ = ["Fault", "active", "heal", "heal_quickly"]
