"""logs."""

import sys
from typing import Annotated

import typer

from slurmbed.cli import options
from slurmbed.cluster import Cluster


def logs_command(
    name: options.Name = None,
    on: Annotated[str | None, typer.Option(metavar="HOST", help="This host's alone.")] = None,
    daemon: Annotated[str | None, typer.Option(help="This daemon's alone.")] = None,
) -> None:
    """Print the daemons' logs, also those of dead hosts."""
    with Cluster.attach(name) as cluster:
        sys.stdout.write(cluster.logs(on, daemon))
