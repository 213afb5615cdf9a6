"""publish."""

from pathlib import Path
from typing import Annotated

import typer

from slurmbed import progress
from slurmbed.cli import options
from slurmbed.cluster import Cluster


def publish_command(
    file: Annotated[Path, typer.Argument(help="The new runtime.lua.")], name: options.Name = None
) -> None:
    """Install a new runtime.lua, and confirm it on every host."""
    with Cluster.attach(name) as cluster:
        cluster.publish(file)
    progress.say(f"every reachable host has {file}")
