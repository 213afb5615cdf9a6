"""fault and heal."""

import json
from collections.abc import Callable
from contextlib import closing
from typing import Annotated

import typer

from slurmbed.actions import faults
from slurmbed.actions.faults import Fault, lifecycle
from slurmbed.api.cluster import Cluster
from slurmbed.api.host import Host
from slurmbed.base.errors import SpecError
from slurmbed.cli import options
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import USER
from slurmbed.report.units import read_duration

fault_command = typer.Typer(
    help="Break something, until `slurmbed heal`.", no_args_is_help=True, rich_markup_mode=None
)

HostName = Annotated[str, typer.Argument(metavar="HOST")]
DaemonName = Annotated[
    str | None, typer.Argument(metavar="[DAEMON]", help="[default: the host's own, such as slurmd]")
]
Port = Annotated[int | None, typer.Option("--port", metavar="PORT", help="Only to this port.")]


def _cause(name: str | None, cause: Callable[[Cluster], Fault]) -> None:
    with Cluster.attach(name) as cluster:
        fault = cause(cluster)
    print(f"{fault.id}  {fault}")


def _of_host(method: Callable[[Host], Fault], summary: str) -> None:
    """Add a command that is named after a method, and takes only a host."""

    @fault_command.command(method.__name__.replace("_", "-"), help=summary)
    def command(host: HostName, name: options.Name = None) -> None:
        _cause(name, lambda cluster: method(cluster.host(host)))


def _of_daemon(method: Callable[[Host, str | None], Fault], summary: str) -> None:
    @fault_command.command(method.__name__.replace("_", "-"), help=summary)
    def command(host: HostName, daemon: DaemonName = None, name: options.Name = None) -> None:
        _cause(name, lambda cluster: method(cluster.host(host), daemon))


@fault_command.command("ls")
def ls(name: options.Name = None, as_json: options.Json = False) -> None:
    """List the faults in force."""
    with Cluster.attach(name) as cluster:
        found = cluster.faults()
    if as_json:
        rows = [{"id": f.id, "kind": f.kind, "host": f.host, "message": str(f)} for f in found]
        print(json.dumps(rows))
    else:
        print("".join(f"{fault.id}  {fault}\n" for fault in found), end="")


_of_host(Host.kill, "Cut a host's power.")
_of_host(Host.reboot, "Cut a host's power, and boot it again.")
_of_host(Host.pause, "Freeze every process of a host.")


@fault_command.command()
def resume(host: HostName, name: options.Name = None) -> None:
    """Undo a pause."""
    with Cluster.attach(name) as cluster:
        cluster.host(host).resume()


_of_daemon(Host.stop_daemon, "End a daemon with SIGTERM.")
_of_daemon(Host.kill_daemon, "End a daemon with SIGKILL.")
_of_daemon(Host.restart_daemon, "Stop a daemon if it runs, and start it.")
_of_host(Host.cut_off, "Drop every packet to and from a host.")


@fault_command.command()
def split(
    sides: Annotated[list[str], typer.Argument(metavar="SIDE...", help="Hosts, as in n1,n2.")],
    name: options.Name = None,
) -> None:
    """Split the network. The hosts on no side stay together."""
    _cause(name, lambda cluster: cluster.split(*(side.split(",") for side in sides)))


@fault_command.command()
def block_incoming(
    host: HostName,
    source: Annotated[
        str | None, typer.Option("--from", metavar="HOST", help="Only from this host.")
    ] = None,
    port: Port = None,
    name: options.Name = None,
) -> None:
    """Drop connections to a host."""
    _cause(name, lambda cluster: cluster.host(host).block_incoming(source, port=port))


@fault_command.command()
def block_outgoing(
    host: HostName,
    to: Annotated[str | None, typer.Option(metavar="HOST", help="Only to this host.")] = None,
    port: Port = None,
    name: options.Name = None,
) -> None:
    """Drop connections from a host."""
    _cause(name, lambda cluster: cluster.host(host).block_outgoing(to, port=port))


@fault_command.command()
def lose_packets(
    host: HostName,
    share: Annotated[str, typer.Argument(help="Such as 0.3 or 30%.")],
    name: options.Name = None,
) -> None:
    """Drop a share of the packets that come to a host."""
    try:
        number = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    except ValueError:
        raise SpecError(f"{share!r} is not a share, such as 0.3 or 30%") from None
    _cause(name, lambda cluster: cluster.host(host).lose_packets(number))


@fault_command.command()
def delay(
    host: HostName,
    milliseconds: int,
    jitter: Annotated[int, typer.Option(metavar="MS", help="Give or take up to this.")] = 0,
    name: options.Name = None,
) -> None:
    """Hold each packet that a host sends."""
    _cause(name, lambda cluster: cluster.host(host).delay(milliseconds, jitter=jitter))


# A negative offset looks like an option.
@fault_command.command(context_settings={"ignore_unknown_options": True})
def skew_clock(
    host: HostName,
    offset: Annotated[str, typer.Argument(help="Seconds, or such as +10m, -2h or 1d.")],
    name: options.Name = None,
) -> None:
    """Move a host's clock."""
    if (seconds := read_duration(offset)) is None or seconds % 1:
        raise SpecError(f"{offset!r} is not an offset, such as 600, +10m or -2h")
    _cause(name, lambda cluster: cluster.host(host).skew_clock(int(seconds)))


_of_host(Host.change_munge_key, "Give a host a munge key that no other has.")


@fault_command.command()
def change_uid(
    host: HostName,
    user: Annotated[str, typer.Argument()] = USER,
    uid: Annotated[int | None, typer.Argument(help="[default: one that nobody has]")] = None,
    name: options.Name = None,
) -> None:
    """Give an account another uid on one host."""
    _cause(name, lambda cluster: cluster.host(host).change_uid(user, uid))


_of_host(Host.fill_spool, "Leave no space in a node's spool folder.")
_of_host(Host.hang_files, "Make the shared folders hang on a host.")
_of_host(Host.fail_resume, "Leave a cloud node off when Slurm resumes it.")


def heal_command(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[HOST|ID]", help="Only this host's faults, or this one fault."),
    ] = None,
    name: options.Name = None,
) -> None:
    """Undo faults, and wait for the hosts to serve again."""
    with closing(Deployment.attach(name)) as deployment:
        if any(fault.id == target for fault in faults.active(deployment)):
            undone = lifecycle.undo(deployment, lambda entry: entry.id == target)
        else:
            undone = faults.heal(deployment, target)
    print("".join(f"undone: {fault}\n" for fault in undone) or "no fault to undo\n", end="")
