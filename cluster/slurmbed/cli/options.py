"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from slurmbed.base.errors import SpecError

Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="The cluster, if several are running.")
]
On = Annotated[str | None, Option("--on", metavar="HOST", help="The host. [default: submit]")]
User = Annotated[str, Option("--user", metavar="USER", help="The account.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Argv = Annotated[
    list[str],
    Argument(metavar="COMMAND...", help="A program and its arguments, or a line of bash."),
]

Slurm = Annotated[
    str | None, Option("--slurm", metavar="VERSION", help="22.05, 24.11 or 26.05. [default: 24.11]")
]
Base = Annotated[
    str | None, Option("--base", metavar="IMAGE", help="An image to start from, with its Slurm.")
]
Conf = Annotated[
    list[str] | None,
    Option("--conf", metavar="KEY=VALUE", help="A slurm.conf setting. Repeatable."),
]
Engines = Annotated[
    str | None,
    Option("--engines", metavar="URL,URL", help="The engines of a swarm, a manager first."),
]
SharedOn = Annotated[
    str | None,
    Option("--shared-on", metavar="DIR", help="A folder that all their machines have mounted."),
]
Site = Annotated[Path, Argument(metavar="DIR", help="A copy of the site's /etc/slurm.")]
Debs = Annotated[Path | None, Option(metavar="DIR", help="The site's own packages.")]
Rpms = Annotated[Path | None, Option(metavar="DIR", help="The same, as rpms.")]
Html = Annotated[Path | None, Option("--html", metavar="FILE", help="Write a page too.")]
Accounts = Annotated[Path | None, Option(metavar="FILE", help="From `sacctmgr dump`.")]
Qos = Annotated[Path | None, Option(metavar="FILE", help="From `sacctmgr -P show qos`.")]
OldAccounts = Annotated[
    Path | None, Option(metavar="FILE", help="The old side's --accounts, if it has its own.")
]
OldQos = Annotated[
    Path | None, Option(metavar="FILE", help="The old side's --qos, if it has its own.")
]
# The arguments of `Cluster` that flags gave.
Chosen = dict[str, Any]

F = TypeVar("F", bound=Callable[..., Any])


def settings(**context: Any) -> Callable[[F], F]:
    """Give a command its own settings of the argument parser."""

    def mark(command: F) -> F:
        command.__dict__["context_settings"] = context
        return command

    return mark


# What follows the program's name is the program's, even without `--`.
takes_a_command = settings(allow_interspersed_args=False)


def describes_a_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `_flags`, whose result is its first argument."""
    shared = inspect.signature(_flags).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(_flags(**{name: values.pop(name) for name in shared}), **values)

    vars(run)["__signature__"] = inspect.Signature([*own, *shared.values()])
    run.__annotations__ = {flag.name: flag.annotation for flag in (*own, *shared.values())}
    return run


def _flags(
    nodes: Annotated[int | None, Option(help="The number of compute nodes. [default: 3]")] = None,
    light: Annotated[
        bool | None,
        Option("--light/--no-light", help="Many nodes to a container. [default: above 400]"),
    ] = None,
    slurm: Slurm = None,
    base: Base = None,
    runtime: Annotated[Path | None, Option(metavar="FILE", help="A runtime.lua.")] = None,
    plugin: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A Python plugin. Repeatable.")
    ] = None,
    features: Annotated[
        list[str] | None, Option("--with", metavar="FEATURE,...", help="Features to turn on.")
    ] = None,
    conf: Conf = None,
    file: Annotated[
        Path | None,
        Option(
            "--file", metavar="FILE", help="A slurmbed.toml or a bundle. [default: slurmbed.toml]"
        ),
    ] = None,
) -> Chosen:
    return given(
        nodes=nodes,
        slurm=slurm,
        runtime=runtime,
        file=file,
        light=light,
        image=None if base is None else {"base": base},
        plugins=plugin,
        features=features and ",".join(features),
        conf=conf_table(conf),
    )


def given(**flags: Any) -> dict[str, Any]:
    """Return the flags that have a value."""
    return {key: value for key, value in flags.items() if value not in (None, [])}


def conf_table(conf: Sequence[str] | None) -> dict[str, list[str]] | None:
    table: dict[str, list[str]] = {}
    for setting in conf or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise SpecError(f"--conf takes KEY=VALUE, not {setting!r}")
        table.setdefault(key, []).append(value)
    return table or None


def with_default_file(chosen: Chosen, *folders: Path) -> Chosen:
    """Add the slurmbed.toml of this folder, or else of `folders`, unless a file is named."""
    files = (folder / "slurmbed.toml" for folder in (Path(), *folders))
    return {"file": next(filter(Path.exists, files), None), **chosen}
