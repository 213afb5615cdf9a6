"""logs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from slurmbed.api.cluster import Cluster
from slurmbed.base import progress
from slurmbed.base.errors import SpecError
from slurmbed.cli import options


def logs_command(
    name: options.Name = None,
    on: Annotated[str | None, typer.Option(metavar="HOST", help="This host's alone.")] = None,
    daemon: Annotated[str | None, typer.Option(help="This daemon's alone.")] = None,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save a .tar.gz for a bug report, which `up` can boot."),
    ] = None,
) -> None:
    """Print the daemons' logs, also those of dead hosts."""
    if bundle and (on or daemon):
        raise SpecError("a bundle holds every log; give --bundle without --on and --daemon")
    with Cluster.attach(name) as cluster:
        if bundle:
            cluster.save_bundle(bundle)
            progress.say(f"wrote {bundle}; `slurmbed up --file {bundle}` boots a cluster from it")
        else:
            sys.stdout.write(cluster.logs(on, daemon))
