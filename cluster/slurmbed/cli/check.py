"""The command `check`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from slurmbed.check import Script
from slurmbed.cli import COULD_NOT_TELL, FAILED, options

_JSON_VERSION = 1
_FINDING_KEYS = ("severity", "rule", "file", "line", "message", "lua")


def check_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The script.")],
    as_json: options.Json = False,
) -> NoReturn:
    """Check a runtime.lua, job_submit.lua or cli_filter.lua, without a cluster.

    Exits 0 if it is clean, 1 with findings, 2 if the file cannot be used, and 3 if not all its
    hooks could be tried.
    """
    report = Script(file).check()
    if as_json:
        data = {"version": _JSON_VERSION, "ok": report.ok, **asdict(report)}
        for kind in ("findings", "notes"):
            data[kind] = [{key: found[key] for key in _FINDING_KEYS} for found in data[kind]]
        print(json.dumps(data, indent=2), flush=True)
    else:
        # A script's strings can hold any byte, and not every terminal's encoding has them.
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        print(report, flush=True)
    sys.exit(0 if report.ok else FAILED if report.findings else COULD_NOT_TELL)


def shortcut(argv: Sequence[str]) -> None:
    """Run the plain forms at once: typer's parser loads pydantic, which outlasts a check."""
    files = [word for word in argv if word != "--json"]
    if len(files) == 1 and not files[0].startswith("-"):
        check_command(Path(files[0]), "--json" in argv)
