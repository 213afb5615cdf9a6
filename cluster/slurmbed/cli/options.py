"""The options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from slurmbed.base.errors import SpecError

DEFAULT_FILE = Path("slurmbed.toml")

Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="The cluster, if several are running.")
]
On = Annotated[str, Option("--on", metavar="HOST", help="The host.")]
User = Annotated[str, Option("--user", metavar="USER", help="The account.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Argv = Annotated[
    list[str],
    Argument(metavar="COMMAND...", help="A program and its arguments, or a line of bash."),
]

Nodes = Annotated[int | None, Option("--nodes", help="The number of compute nodes. [default: 3]")]
Slurm = Annotated[
    str | None, Option("--slurm", metavar="VERSION", help="24.11 or 26.05. [default: 24.11]")
]
Runtime = Annotated[Path | None, Option("--runtime", metavar="FILE", help="A runtime.lua.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE", help="A Python plugin. Repeatable.")
]
Features = Annotated[
    list[str] | None, Option("--with", metavar="FEATURE,...", help="Features to turn on.")
]
Conf = Annotated[
    list[str] | None,
    Option("--conf", metavar="KEY=VALUE", help="A slurm.conf setting. Repeatable."),
]
File = Annotated[
    Path | None,
    Option("--file", metavar="FILE", help="A slurmbed.toml or a bundle. [default: slurmbed.toml]"),
]

F = TypeVar("F", bound=Callable[..., Any])


def settings(**context: Any) -> Callable[[F], F]:
    """Give a command its own settings of the argument parser."""

    def mark(command: F) -> F:
        command.__dict__["context_settings"] = context
        return command

    return mark


# What follows the program's name is the program's, even without `--`.
takes_a_command = settings(allow_interspersed_args=False)


def cluster_options(
    nodes: int | None = None,
    slurm: str | None = None,
    runtime: Path | None = None,
    plugins: Sequence[Path] | None = None,
    features: Sequence[str] | None = None,
    conf: Sequence[str] | None = None,
    file: Path | None = None,
) -> dict[str, Any]:
    """Return the flags of `up` as arguments of `Cluster`."""
    table: dict[str, list[str]] = {}
    for setting in conf or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise SpecError(f"--conf takes KEY=VALUE, not {setting!r}")
        table.setdefault(key, []).append(value)
    return {
        "nodes": nodes,
        "slurm": slurm,
        "runtime": runtime,
        "plugins": plugins or None,
        "features": ",".join(features) if features else None,
        "conf": table or None,
        "file": file or (DEFAULT_FILE if DEFAULT_FILE.exists() else None),
    }
