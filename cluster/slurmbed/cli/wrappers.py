"""wrappers."""

from typing import Annotated

import typer

from slurmbed.api.cluster import Cluster
from slurmbed.cli import options


def wrappers_command(
    name: options.Name = None,
    user: Annotated[
        str | None,
        typer.Option("--user", metavar="USER", help="The account. [default: workdir's owner]"),
    ] = None,
) -> None:
    """Print a folder of Slurm's commands for this machine: PATH=$(slurmbed wrappers):$PATH."""
    with Cluster.attach(name) as cluster:
        print(cluster.wrappers(user=user))
