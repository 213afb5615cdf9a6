"""Settings of the `notifier` feature."""

from slurmbed.spec.base import Model


class Notifier(Model):
    """The options of LDMS's slurm_notifier plugin."""
