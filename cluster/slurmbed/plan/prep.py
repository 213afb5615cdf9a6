"""The PrEp stack."""

from slurmbed.plan.draft import Draft


def add(draft: Draft) -> None:
    """Slurm runs the site's prolog and epilog scripts itself."""
