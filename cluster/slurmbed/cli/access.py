"""exec, ssh, ssh-config and cp."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from slurmbed import ssh_config
from slurmbed.api.cluster import Cluster
from slurmbed.base.errors import CommandTimeout, SpecError
from slurmbed.base.progress import say
from slurmbed.cli import foreground, options
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import USER

# As timeout(1) has it.
_TIMED_OUT = 124


@options.takes_a_command
def exec_command(
    argv: options.Argv,
    name: options.Name = None,
    on: options.On = "submit",
    user: options.User = USER,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="End it, and exit with 124.")
    ] = None,
) -> None:
    """Run a command on a host, and exit as it did."""
    with Cluster.attach(name) as cluster:
        try:
            status = foreground.run(cluster.host(on), argv, user, timeout)
        except CommandTimeout as error:
            say(f"error: {error}")
            status = _TIMED_OUT
    raise typer.Exit(status)


@options.takes_a_command
def ssh_command(
    argv: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND...]")] = None,
    name: options.Name = None,
    on: options.On = "submit",
    user: options.User = USER,
) -> None:
    """Log in to a host, or run a command there, on a terminal."""
    with closing(Deployment.attach(name)) as deployment:
        if argv and len(argv) == 1 and argv[0] in deployment.plan.hosts:
            on, argv = argv[0], None
        status = foreground.login(deployment.shell.connection(on, user), on, argv or [])
    raise typer.Exit(status)


def ssh_config_command(name: options.Name = None) -> None:
    """Print a configuration that lets ssh, scp and rsync in: ssh -F FILE n1."""
    with closing(Deployment.attach(name)) as deployment:
        sys.stdout.write(ssh_config.render(deployment))


def cp_command(
    source: Annotated[str, typer.Argument(help="A local path, or HOST:PATH.")],
    target: Annotated[str, typer.Argument(help="A local path, or HOST:PATH.")],
    name: options.Name = None,
    user: options.User = USER,
) -> None:
    """Copy a file or folder to or from a host."""
    (from_host, from_path), (to_host, to_path) = _split(source), _split(target)
    if bool(from_host) == bool(to_host):
        raise SpecError("one of the two paths must be local, and the other HOST:PATH")
    with Cluster.attach(name) as cluster:
        if to_host:
            cluster.host(to_host).put(from_path, to_path, user=user)
        else:
            cluster.host(from_host).get(from_path, to_path, user=user)


def _split(place: str) -> tuple[str, str]:
    host, colon, path = place.partition(":")
    return (host, path or ".") if colon and "/" not in host else ("", place)
