"""What differs in outcome between two rehearsals."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.outcome.identity import subject_of, told
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.outcome.verdict import kind_of


def compare(new: Rehearsal, old: Rehearsal) -> Rehearsal:
    """Return `new` cut down to its differences. What causes its verdict is all kept."""
    fresh = tuple(_only_in(new.findings, old.findings))
    shared = (Counter(new.findings) - Counter(fresh)).elements()
    before = {*map(_state, old.checks)}
    alike = [check for check in new.checks if _state(check) in before]
    both: list[Finding | Check] = [*shared, *alike]
    known = {change.message for change in old.adapted}
    return replace(
        new,
        against=old.site,
        findings=(*fresh, *_failures(old)),
        resolved=tuple(f for f in _only_in(old.findings, new.findings) if f.doubt != "failure"),
        unchanged=len(new.findings) - len(fresh),
        inherited=tuple(filter(kind_of, both)),
        checks=tuple(_changed(new.checks, old.checks)),
        # A change whose effect the model cannot show must not pass for one without effect.
        adapted=tuple(c for c in new.adapted if c.unrehearsed and c.message not in known),
    )


def _failures(old: Rehearsal) -> Iterator[Finding]:
    """Yield slurmbed's own failures on the old side, if they kept it from starting."""
    for cause in () if old.nodes else old.causes:
        if cause.kind == "failure":
            message = f"on the old side: {cause.message}"
            yield Finding("warning", MAIN, None, message, cause.fix, doubt="failure")


def _only_in(findings: Sequence[Finding], others: Sequence[Finding]) -> Iterator[Finding]:
    left = Counter(map(_identity, others))
    for finding in findings:
        left[key := _identity(finding)] -= 1
        if left[key] < 0:
            yield finding


def _identity(finding: Finding) -> tuple[str, str]:
    """A finding stays the same when its line moves, even to another file."""
    return finding.severity, re.sub(r"sha256:\w+", "", subject_of(finding))


def _state(check: Check) -> tuple[str, ...]:
    """A check that stands in the way on both sides is the same only if it does so alike."""
    # The findings tell why Slurm does not start.
    kind = None if check.kind == "start" else kind_of(check)
    return check.name, check.outcome, *((kind, subject_of(check)) if kind else ())


def _changed(new: Sequence[Check], old: Sequence[Check]) -> Iterator[Check]:
    before, states = {check.name: check.outcome for check in old}, {*map(_state, old)}
    for check in new:
        was = before.pop(check.name, "absent")
        if _state(check) not in states:
            subject = check.subject or told(check)
            yield replace(check, detail=f"was {was}; {check.detail}", subject=subject)
    for name, was in before.items():
        yield Check(name, "skipped", f"was {was}; now absent")
