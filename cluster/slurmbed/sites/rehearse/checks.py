"""Try one thing on the model and record it as a `Check`, and list what was not tried."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal, TypeVar

from slurmbed.base import progress
from slurmbed.base.errors import CommandError, EngineError, WaitError
from slurmbed.base.text import encode
from slurmbed.live.slurm.records import Record
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Doubt, Finding, place

Note = TypeVar("Note", Finding, Change)
Outcome = Literal["passed", "failed", "skipped"]
# A check of the `whole` speaks of the rehearsal, and not of a part of the site.
Kind = Literal["start", "partition", "multi-node", "gpu", "whole", ""]
Cause = Literal[
    "refused",
    "limit",
    "policy",
    "ended",
    "out of memory",
    "timeout",
    "left out",
    "unknown name",
    "",
]
# After one of these, a job with other options may get through.
TURNED_AWAY: tuple[Cause, ...] = ("refused", "limit", "policy")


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
    # The site cannot be called ready without it.
    doubt: Doubt = ""
    # Why its job did not complete, and what Slurm itself said of that.
    cause: Cause = ""
    said: str = ""
    # As a finding's: what exactly failed or is in doubt, the same from run to run.
    subject: str = ""


class Skip(Exception):
    """A check cannot be made. It is `untried` if the site has something for it to try."""

    def __init__(self, why: str, *, untried: bool = False) -> None:
        super().__init__(why)
        self.untried = untried


class JobFailed(WaitError):
    """A job did not complete. It has no `jobs` if its submission was refused."""

    def __init__(self, detail: str, cause: Cause, said: str, jobs: Sequence[Record] = ()) -> None:
        super().__init__(detail)
        self.cause, self.said, self.jobs = cause, said, jobs

    @property
    def turned_away(self) -> bool:
        return self.cause in TURNED_AWAY


def run_check(name: str, action: Callable[[], str], failure: type[Exception] = WaitError) -> Check:
    """Run an action that returns its detail. A refused command or a `failure` fails the check."""
    progress.phase(f"trying: {name}")
    try:
        return Check(name, "passed", action())
    except Skip as skip:
        return Check(name, "skipped", str(skip), untried=skip.untried)
    except EngineError:
        raise
    except JobFailed as error:
        # How a job dies on a node can depend on timing. A finding tells why it did.
        subject = "" if error.turned_away else f"{name}: its job does not complete"
        return Check(
            name, "failed", str(error), cause=error.cause, said=error.said, subject=subject
        )
    except CommandError as error:
        return Check(name, "failed", complaint(error), said=complaint(error))
    except failure as error:
        return Check(name, "failed", str(error))


def complaint(error: CommandError) -> str:
    """Return what a command wrote to its standard error, or else how it ended."""
    return encode(error.stderr or "").decode(errors="replace").strip() or str(error)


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
