"""up, run, down and ls."""

import json
import shlex
import time
from typing import Annotated

import typer

from slurmbed.api.cluster import Cluster
from slurmbed.base import progress
from slurmbed.base.errors import SpecError
from slurmbed.base.table import align
from slurmbed.cli import foreground, options
from slurmbed.engine import discovery, inventory
from slurmbed.engine.client import Engine
from slurmbed.engine.fleet import Fleet
from slurmbed.model.plan.model import USER
from slurmbed.model.spec.engines import addresses

_NewName = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="A name for the cluster.")
]


@options.describes_a_cluster
def up_command(
    chosen: options.Chosen,
    name: _NewName = inventory.DEFAULT_NAME,
    keep: Annotated[bool, typer.Option("--keep", help="Keep it even if its boot fails.")] = False,
    engines: options.Engines = None,
    shared_on: options.SharedOn = None,
) -> None:
    """Boot a cluster, and leave it running."""
    start = time.monotonic()
    chosen |= {"engines": engines, "shared_on": shared_on}
    with Cluster(name=name, keep=keep, **options.with_default_file(chosen)) as cluster:
        cluster.keep()
        named = "" if name == inventory.DEFAULT_NAME else f" --name {name}"
        at = f"DOCKER_HOST={shlex.quote(addresses(engines)[0])} " if engines else ""
        progress.say(
            f"{name!r} is up after {time.monotonic() - start:.1f} s, with Slurm {cluster.slurm}. "
            f"Log in with `{at}slurmbed ssh{named}`; remove it with `{at}slurmbed down{named}`."
        )


@options.takes_a_command
@options.describes_a_cluster
def run_command(
    chosen: options.Chosen,
    argv: options.Argv,
    name: _NewName = None,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the cluster running.")] = False,
    engines: options.Engines = None,
    shared_on: options.SharedOn = None,
) -> None:
    """Boot, run a command on the submit host, remove the cluster, and exit as the command did."""
    chosen |= {"engines": engines, "shared_on": shared_on}
    with Cluster(name=name, keep=keep, **options.with_default_file(chosen)) as cluster:
        status = foreground.run(cluster.host("submit"), argv, USER)
    raise typer.Exit(status)


def down_command(
    name: options.Name = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove every cluster.")] = False,
    engines: options.Engines = None,
) -> None:
    """Remove a cluster, with its homes and logs."""
    if name and everything:
        raise SpecError("give --name or --all, not both")
    engine = _any_of(engines)
    entries = inventory.reap(engine) if engine else []
    if name is None and not everything:
        # Without a name, never a cluster that a running program owns.
        entries = [entry for entry in entries if entry.owner is None]
    if name is not None or (entries and not everything):
        entries = [inventory.choose(engine, name)]
    if engine is None or not entries:
        progress.say("there is no cluster to remove")
        return
    for entry in entries:
        inventory.remove(engine, entry.id)
        progress.say(f"removed {entry.name!r}")


def ls_command(as_json: options.Json = False, engines: options.Engines = None) -> None:
    """List the clusters."""
    engine = _any_of(engines)
    rows = [inventory.describe(engine, entry) for entry in inventory.reap(engine)] if engine else []
    for row in rows:
        for url in row.get("silent", ()):
            progress.say(f"the engine at {url} does not answer, so its hosts are not counted")
    if as_json:
        print(json.dumps(rows))
        return
    table = [("NAME", "SLURM", "NODES", "HOSTS UP", "OWNER")] + [
        (
            row["name"],
            ",".join(row["slurm"]),
            str(row["nodes"]),
            f"{row['running']}/{row['hosts']}",
            f"process {row['owner']}" if row["owner"] else "-",
        )
        for row in rows
    ]
    print(*align(table), sep="\n")


def _any_of(engines: str | None) -> Engine | None:
    """Return the first of a cluster's engines that answers, or else the usual one."""
    if engines is None:
        return discovery.find()
    fleet = Fleet([Engine(url) for url in addresses(engines)])
    if not (answering := fleet.ask(Engine.ping)):
        raise fleet.silence(0)
    return fleet.engines[min(answering)]
