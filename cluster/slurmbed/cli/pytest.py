"""pytest: run a suite on the nodes."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from slurmbed.api.cluster import Cluster
from slurmbed.base import progress
from slurmbed.base.errors import SpecError
from slurmbed.cli import foreground, options
from slurmbed.model.plan.model import USER
from slurmbed.on_nodes import Suite
from slurmbed.on_nodes.project import find_root


# With -h among our options, the h of pytest's `-k hello` written as `-khello` would be one.
@options.settings(ignore_unknown_options=True, help_option_names=["--help"])
@options.describes_a_cluster
def pytest_command(
    chosen: options.Chosen,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[PYTEST ARGS]...", help="Such as: -n auto")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Use this running cluster.")
    ] = None,
    srun: Annotated[
        str, typer.Option("--srun", metavar="OPTIONS", help="More options for the workers' srun.")
    ] = "",
    fetch: Annotated[
        list[str] | None,
        typer.Option("--fetch", metavar="GLOB", help="Bring these files back too. Repeatable."),
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the cluster and the project's copy.")
    ] = False,
    engines: options.Engines = None,
    shared_on: options.SharedOn = None,
) -> None:
    """Run pytest in a cluster, with its workers as Slurm tasks on the nodes."""
    root = find_root(Path.cwd(), arguments := arguments or [])
    try:
        more = shlex.split(srun)
    except ValueError as error:
        raise SpecError(f"--srun {srun!r} cannot be split into options: {error}") from None
    suite = Suite(root, arguments, more, fetch or [])
    chosen |= {key: own for key, own in (("engines", engines), ("shared_on", shared_on)) if own}
    if name is None:
        cluster = Cluster(keep=keep, **options.with_default_file(chosen, root))
    elif chosen:
        raise SpecError("--name takes a running cluster as it is; drop the options for a new one")
    else:
        cluster = Cluster.attach(name)
    with cluster:
        submit = cluster.host("submit")
        try:
            with suite.installed(submit) as line:
                status = foreground.run(submit, [line], USER)
        finally:
            if keep:
                progress.say(f"the run is in {suite.folder}: `slurmbed ssh --name {cluster.name}`")
            elif name:
                submit.run(["rm", "-rf", str(suite.folder)])
    raise typer.Exit(status)
