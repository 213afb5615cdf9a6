"""What was tried on the model, and what was not."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from slurmbed.model.site.notes import Change
from slurmbed.report.finding import Finding, place

UNREACHED = "no request reached"
# Why a check is skipped though the site has something for it to try.
_UNTRIED = re.compile(
    "the site's |the model has none of its|it is closed to|no partition that works"
)

Outcome = Literal["passed", "failed", "skipped"]
Kind = Literal["partition", "memory", ""]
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
    # Why its job did not complete. Where a command `refused` it, `detail` is Slurm's own words.
    cause: Cause = ""


def unrehearsed(
    adapted: Iterable[Change], checks: Iterable[Check], findings: Iterable[Finding]
) -> tuple[str, ...]:
    """Return what was not tried, but for that which no model can try."""
    changes = (each for each in adapted if each.unrehearsed and not each.inherent)
    skipped = (
        e for e in checks if e.untried or (e.outcome == "skipped" and _UNTRIED.match(e.detail))
    )
    return (
        *(f"{place(e.file, e.line)}: {e.unrehearsed} ({e.message})" for e in changes),
        *(f"{each.name}: {each.detail}" for each in skipped),
        *(str(each) for each in findings if each.untried or each.message.startswith(UNREACHED)),
    )
