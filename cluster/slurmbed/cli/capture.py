"""`slurmbed capture`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slurmbed.base import progress
from slurmbed.base.errors import SpecError
from slurmbed.base.text import plain
from slurmbed.model.site.capture import Unread

_HEADINGS = {"secret": "left out", "private": "left out", "masked": "changed"}
_MOST_NAMED = 8


def capture_command(
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="A new or empty folder, or an earlier capture.")
    ] = None,
    ssh: Annotated[
        str | None, Option(metavar="HOST", help="Collect on this host, through your own ssh.")
    ] = None,
    name: Annotated[
        str | None, Option(metavar="CLUSTER", help="Collect a running slurmbed cluster.")
    ] = None,
    on: Annotated[
        str | None, Option(metavar="HOST", help="With --name, the host. [default: controller]")
    ] = None,
    user: Annotated[
        str | None, Option("--user", metavar="USER", help="With --name, who. [default: root]")
    ] = None,
    days: Annotated[int, Option(metavar="N", help="Days of jobs and node events.")] = 30,
    timeout: Annotated[int, Option(metavar="SECONDS", help="For each command.")] = 120,
    script: Annotated[
        bool, Option("--script", help="Print the sh script that does it, and run nothing.")
    ] = False,
) -> None:
    """Collect a site for rehearse and replay. It only reads, and takes no key or password.

    Exits with 0, with 1 if the site cannot be read, and with 2 if the arguments cannot be used.
    """
    from slurmbed.model.build import BUILT_IN
    from slurmbed.model.site import capture_options
    from slurmbed.sites.capture import run

    if script:
        if folder or ssh or name or on or user or (days, timeout) != (30, 120):
            raise SpecError("--script takes nothing else. Run what it prints: sh FILE DIR [DAYS]")
        sys.stdout.write(run.script())
        return
    if folder is None:
        raise SpecError("name the folder to capture into, or give --script")
    progress.phase(f"capturing {ssh or name or 'this machine'}")
    taken = run.capture(folder, ssh=ssh, name=name, on=on, user=user, days=days, timeout=timeout)
    head = f"Captured {taken.cluster} (Slurm {taken.release}) as {taken.user} in {folder}"
    lines = [head, *_described(taken.unread)]
    if taken.series not in BUILT_IN:
        lines += capture_options.not_built_in(taken).splitlines()
    print("\n".join(map(plain, lines)))


def _described(unread: Iterable[Unread]) -> Iterator[str]:
    """Yield a line for each reason, with the files that it applies to."""
    names: dict[tuple[str, str], list[str]] = {}
    for part in unread:
        names.setdefault((_HEADINGS.get(part.cause, "NOT READ"), part.detail), []).append(part.name)
    for (heading, detail), files in sorted(names.items()):
        more = f" and {len(files) - _MOST_NAMED} more" if files[_MOST_NAMED:] else ""
        yield f"  {heading}: {', '.join(files[:_MOST_NAMED])}{more} ({detail})"
