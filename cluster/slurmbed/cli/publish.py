"""publish, which, add-node and remove-node."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from slurmbed.actions.publish import edits
from slurmbed.api.cluster import Cluster
from slurmbed.base import progress
from slurmbed.base.errors import PublishError, SpecError
from slurmbed.base.table import align
from slurmbed.cli import options


def publish_command(
    file: Annotated[
        Path | None,
        typer.Argument(help="A runtime.lua, a Python plugin, or any file for /etc/slurm."),
    ] = None,
    name: options.Name = None,
    target: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Install it under this name or path."),
    ] = None,
    conf: options.Conf = None,
    stage: Annotated[
        bool, typer.Option("--stage", help="Edit the controller's copy, and do not reconfigure.")
    ] = False,
) -> None:
    """Install a new file, reconfigure, and confirm it on every host."""
    if target is not None and file is None:
        raise SpecError("--as needs a file to install")
    changes: dict[str, Any] = {"conf": options.conf_table(conf)}
    changes |= {"path": file} if target is None else {"files": {target: file}}
    with Cluster.attach(name) as cluster:
        if stage:
            cluster.stage(**changes)
            progress.say("staged on the controller; `slurmbed publish` puts it in force")
        elif stale := cluster.publish(**changes).stale:
            raise PublishError(f"the new files are in force, but not on {', '.join(stale)}")
        elif file:
            progress.say(f"{file} is published as {target or edits.installed_name(file)}")
        else:
            progress.say("every reachable host has the new files")


def which_command(
    file: Annotated[str, typer.Argument(help="A name beside slurm.conf.")] = "runtime.lua",
    name: options.Name = None,
    as_json: options.Json = False,
) -> None:
    """Show which version of a file each host would use right now."""
    with Cluster.attach(name) as cluster:
        copies = cluster.which(file)
    if as_json:
        print(json.dumps({host: asdict(copy) for host, copy in copies.items()}))
        return
    rows = [("HOST", "SOURCE", "SHA-256")]
    for host, copy in copies.items():
        version = copy.problem or (copy.digest[:12] if copy.digest else "no such file")
        rows.append((host, copy.source or "-", version))
    print(*align(rows), sep="\n")


def add_node_command(
    node: Annotated[str | None, typer.Argument(help="Its name. [default: the next free]")] = None,
    name: options.Name = None,
    cpus: Annotated[int | None, typer.Option(help="[default: as the last node]")] = None,
    memory: Annotated[int | None, typer.Option(metavar="MB")] = None,
    partitions: Annotated[
        list[str] | None, typer.Option("--partition", help="A partition to join. Repeatable.")
    ] = None,
    dynamic: Annotated[bool, typer.Option("--dynamic", help="Join with slurmd -Z.")] = False,
) -> None:
    """Add a compute node, and print its name once Slurm has it."""
    shape = options.given(cpus=cpus, memory=memory)
    with Cluster.attach(name) as cluster:
        print(cluster.add_node(node, partitions=partitions or (), dynamic=dynamic, **shape).name)


def remove_node_command(node: str, name: options.Name = None) -> None:
    """Delete a dynamic node, and remove its host."""
    with Cluster.attach(name) as cluster:
        cluster.remove_node(node)
