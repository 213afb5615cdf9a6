"""The `slurmbed` command. Each subcommand loads only its own module, so all start quickly."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from slurmbed.base import progress
from slurmbed.base.errors import EngineError, SlurmbedError, SpecError, Unfinished

# A command is the function or `typer.Typer` named after it, with `_command` added, in its module.
_COMMANDS = {
    "up": "lifecycle",
    "run": "lifecycle",
    "down": "lifecycle",
    "pytest": "pytest",
    "ls": "lifecycle",
    "exec": "access",
    "ssh": "access",
    "ssh-config": "access",
    "cp": "access",
    "wrappers": "access",
    "publish": "publish",
    "check": "check",
    "which": "publish",
    "add-node": "publish",
    "remove-node": "publish",
    "trace": "trace",
    "watch": "watch",
    "logs": "trace",
    "fault": "faults",
    "heal": "faults",
    "capture": "capture",
    "rehearse": "rehearse",
    "replay": "replay",
    "build": "setup",
    "compose": "setup",
    "doctor": "doctor",
    "engine": "engine",
    "demo": "demo",
}

FAILED, UNUSABLE_INPUT, COULD_NOT_TELL = 1, 2, 3


def main() -> NoReturn:
    progress.show_phases()
    # paramiko loads invoke, which is slow, for a kind of ssh configuration that we never read.
    sys.modules.setdefault("invoke", None)  # type: ignore[arg-type]
    # Unwind as for Ctrl-C, so that what was started is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if sys.argv[1:2] == ["check"]:
            import_module(f"{__name__}.check").shortcut(sys.argv[2:])
        # Imports make no garbage. Looking for some, then and at exit, costs a sixth of their time.
        gc.disable()
        app = make_app(*sys.argv[1:2])
        gc.freeze()
        gc.enable()
        app(prog_name="slurmbed")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + 13)
    except (SlurmbedError, OSError) as error:
        progress.say(f"error: {error}")
        sys.exit(_status_of(error))
    except Exception as error:
        if os.environ.get("SLURMBED_TRACEBACK"):
            raise
        progress.say(f"internal error: {error!r}. SLURMBED_TRACEBACK=1 shows where, for a report.")
        sys.exit(COULD_NOT_TELL)
    sys.exit(0)


def _status_of(error: Exception) -> int:
    if isinstance(error, EngineError | Unfinished):
        return COULD_NOT_TELL
    return UNUSABLE_INPUT if isinstance(error, SpecError) else FAILED


def make_app(wanted: str = "") -> typer.Typer:
    """Return the command tree: with the wanted command alone, if there is one of that name."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        module = import_module(f"{__name__}.{_COMMANDS[name]}")
        command = getattr(module, f"{name.replace('-', '_')}_command")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, context_settings=getattr(command, "context_settings", None))(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"slurmbed {version('slurmbed')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A real Slurm cluster in containers."""
