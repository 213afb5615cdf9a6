"""`slurmbed replay`."""

import contextlib
import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, progressbar

from slurmbed.base import progress, writing
from slurmbed.cli import options
from slurmbed.report.units import duration

_STEPS = 1000


def replay_command(
    site: options.Site,
    workload: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="From `sacct -P`, or in the Standard Workload Format. A capture has its own.",
        ),
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="OLD_DIR", help="Replay on this folder too, and compare.")
    ] = None,
    start: Annotated[
        str | None, Option(metavar="TIME", help="Begin the period then, such as 2026-01-31 (UTC).")
    ] = None,
    fail_if: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="Such as 'wait.p95 > 2h'. Repeatable.")
    ] = None,
    as_json: options.Json = False,
    html: options.Html = None,
    accounts: options.Accounts = None,
    qos: options.Qos = None,
    old_accounts: options.OldAccounts = None,
    old_qos: options.OldQos = None,
    slurm: options.Slurm = None,
    base: options.Base = None,
    debs: options.Debs = None,
    rpms: options.Rpms = None,
    engines: Annotated[
        str | None,
        Option("--engines", metavar="URL,URL", help="Share the sides out among these engines."),
    ] = None,
) -> None:
    """Run recorded jobs through a site's slurmctld under a fast clock, and report their waits.

    Exits with 0, with 1 if a --fail-if holds or the new side loses jobs, with 2 if the input
    cannot be used, and with 3 if it could not tell.
    """
    from slurmbed.sites.replay.run import replay

    writing.check_writable(html)
    with _bar() as advance:
        report = replay(
            site,
            workload,
            against=against,
            start=start,
            accounts=accounts,
            qos=qos,
            old_accounts=old_accounts,
            old_qos=old_qos,
            fail_if=fail_if or (),
            slurm=slurm,
            image=options.given(base=base, debs=debs, rpms=rpms) or None,
            engines=engines,
            progress=advance,
        )
    if as_json:
        json.dump(report.to_json(), sys.stdout, indent=2)
    print("" if as_json else report)
    if html:
        writing.save(html, report.to_html())
    raise Exit(report.status)


def time_left(first: tuple[float, float], now: float, share: float) -> str:
    """Return such as `about 5m00s left`. `first` is the time and share of the first report, before
    which the images were built and Slurm started. It is too early to tell until a second later."""
    seconds, done = now - first[0], share - first[1]
    if seconds < 1 or done <= 0 or share >= 1:
        return ""
    return f"about {duration(seconds / done * (1 - share))} left"


@contextlib.contextmanager
def _bar() -> Iterator[Callable[[float], None]]:
    """Give a function that shows progress: a bar on a terminal, else a line for each tenth."""
    lock, shown, left = threading.Lock(), 0, ""
    first: tuple[float, float] | None = None
    bar = progressbar(
        range(_STEPS),
        label="replaying",
        file=sys.stderr,
        show_eta=False,
        item_show_func=lambda _: left,
    )

    def advance(share: float) -> None:
        nonlocal shown, left, first
        with lock:
            first = first or (time.monotonic(), share)
            steps, left = max(int(share * _STEPS), shown), time_left(first, time.monotonic(), share)
            if sys.stderr.isatty():
                bar.update(steps - shown)
                bar.render_progress()
            elif steps * 10 // _STEPS > shown * 10 // _STEPS:
                progress.say(", ".join(filter(None, [f"replayed {steps // 10}%", left])))
            shown = steps

    try:
        yield advance
    finally:
        if sys.stderr.isatty():
            bar.render_finish()
