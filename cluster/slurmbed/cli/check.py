"""check."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from slurmbed.check import Script
from slurmbed.cli import options

_JSON_VERSION = 1


def check_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A runtime.lua.")],
    as_json: options.Json = False,
) -> None:
    """Check a runtime.lua on Lua 5.1, 5.3 and 5.4, without a cluster.

    Exits 0 if it is clean, 1 with findings, and 2 if the file cannot be used.
    """
    report = Script(file).check()
    if as_json:
        print(json.dumps({"version": _JSON_VERSION, "ok": report.ok, **asdict(report)}, indent=2))
    else:
        # A script's strings can hold any byte, and not every terminal's encoding has them.
        print(str(report).encode("ascii", "backslashreplace").decode())
    raise typer.Exit(0 if report.ok else 1)
