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


@dataclass(frozen=True)
class Check:
    """One thing that was tried on the model. `detail` says what happened, or why it was not."""

    name: str
    outcome: Outcome
    detail: str = ""


def unrehearsed(
    adapted: Iterable[Change], checks: Iterable[Check], findings: Iterable[Finding]
) -> tuple[str, ...]:
    """Return what was not tried, but for that which no model can try."""
    changes = (each for each in adapted if each.unrehearsed and not each.inherent)
    skipped = (e for e in checks if e.outcome == "skipped" and _UNTRIED.match(e.detail))
    return (
        *(f"{place(e.file, e.line)}: {e.unrehearsed} ({e.message})" for e in changes),
        *(f"{each.name}: {each.detail}" for each in skipped),
        *(str(each) for each in findings if each.message.startswith(UNREACHED)),
    )
