"""What was tried on the model, and what was not."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import Literal, TypeVar

from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding, place

Note = TypeVar("Note", Finding, Change)
Outcome = Literal["passed", "failed", "skipped"]
Kind = Literal["partition", ""]
Cause = Literal["refused", "limit", "policy", "ended", "out of memory", ""]


@dataclass(frozen=True)
class Check:
    """One thing that was tried on the model. `detail` says what happened, or why it was not.

    `name` and `detail` are for people. Decisions use the other fields, which no report shows.
    """

    name: str
    outcome: Outcome
    detail: str = ""
    kind: Kind = ""
    # It was skipped though the site has something for it to try, which `strict` counts.
    untried: bool = False
    # Why its job did not complete, and what Slurm itself said of that.
    cause: Cause = ""
    said: str = ""


def unrehearsed(
    adapted: Iterable[Change], checks: Iterable[Check], findings: Iterable[Finding]
) -> tuple[str, ...]:
    """Return what was not tried, but for that which no model can try."""
    changes = (change for change in adapted if change.unrehearsed and not change.inherent)
    return (
        *(f"{place(c.file, c.line)}: {c.unrehearsed} ({c.message})" for c in changes),
        *(f"{check.name}: {check.detail}" for check in checks if check.untried),
        *(str(finding) for finding in findings if finding.untried),
    )


def in_order(notes: Iterable[Note]) -> tuple[Note, ...]:
    """Return each note once, by file and line, with slurm.conf first."""
    once = dict.fromkeys(notes)
    return tuple(sorted(once, key=lambda note: (note.file != MAIN, note.file, note.line or inf)))
