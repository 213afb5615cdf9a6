"""Break a running cluster on purpose, and mend it."""

from slurmbed.actions.faults.lifecycle import Fault, active, heal

__all__ = ["Fault", "active", "heal"]
