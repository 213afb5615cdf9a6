"""exec, ssh, ssh-config, cp and wrappers."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from slurmbed.actions import ssh_config
from slurmbed.api.cluster import Cluster, over
from slurmbed.base.errors import CommandTimeout, SpecError
from slurmbed.base.progress import say
from slurmbed.cli import foreground, host_word, options
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import USER

# As timeout(1) has it.
_TIMED_OUT = 124


@options.takes_a_command
def exec_command(
    context: typer.Context,
    argv: Annotated[
        list[str],
        typer.Argument(
            metavar="[HOST] COMMAND...", help="A program and its arguments, or a line of bash."
        ),
    ],
    name: options.Name = None,
    on: options.On = None,
    user: options.User = USER,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="End it, and exit with 124.")
    ] = None,
) -> None:
    """Run a command on a host, and exit as it did."""
    host_word.follow(context)
    cluster = over(host_word.attach(context, name))
    try:
        status = foreground.run(cluster.host(on or "submit"), argv, user, timeout)
    except CommandTimeout as error:
        say(f"error: {error}")
        status = _TIMED_OUT
    raise typer.Exit(status)


@options.takes_a_command
def ssh_command(
    context: typer.Context,
    argv: Annotated[list[str] | None, typer.Argument(metavar="[HOST] [COMMAND...]")] = None,
    name: options.Name = None,
    on: options.On = None,
    user: options.User = USER,
) -> None:
    """Log in to a host, or run a command there, on a terminal."""
    host_word.follow(context)
    host, shell = on or "submit", host_word.attach(context, name).deployment.shell
    raise typer.Exit(foreground.login(shell.connection(host, user), host, argv or []))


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


def _split(place: str) -> tuple[str, str]:
    host, colon, path = place.partition(":")
    return (host, path or ".") if colon and "/" not in host else ("", place)
