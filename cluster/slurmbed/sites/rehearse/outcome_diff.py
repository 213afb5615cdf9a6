"""What differs in outcome between two rehearsals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.identity import subject_of
from slurmbed.sites.rehearse.report import Rehearsal
from slurmbed.sites.rehearse.verdict import kind_of


def compare(new: Rehearsal, old: Rehearsal) -> Rehearsal:
    """Return `new` cut down to its differences. What causes its verdict is all kept."""
    fresh = tuple(_only_in(new.findings, old.findings))
    shared = (Counter(new.findings) - Counter(fresh)).elements()
    outcomes = {check.name: check.outcome for check in old.checks}
    alike = [check for check in new.checks if outcomes.get(check.name) == check.outcome]
    both: list[Finding | Check] = [*shared, *alike]
    known = {change.message for change in old.adapted}
    return replace(
        new,
        against=old.site,
        findings=fresh,
        resolved=tuple(_only_in(old.findings, new.findings)),
        unchanged=len(new.findings) - len(fresh),
        inherited=tuple(filter(kind_of, both)),
        checks=tuple(_changed(new.checks, old.checks)),
        # A change whose effect the model cannot show must not pass for one without effect.
        adapted=tuple(c for c in new.adapted if c.unrehearsed and c.message not in known),
    )


def _only_in(findings: Sequence[Finding], others: Sequence[Finding]) -> Iterator[Finding]:
    left = Counter(map(_identity, others))
    for finding in findings:
        left[key := _identity(finding)] -= 1
        if left[key] < 0:
            yield finding


def _identity(finding: Finding) -> tuple[str, str]:
    """A finding stays the same when its line moves, even to another file."""
    return finding.severity, subject_of(finding)


def _changed(new: Sequence[Check], old: Sequence[Check]) -> Iterator[Check]:
    before = {check.name: check.outcome for check in old}
    for check in new:
        if (was := before.pop(check.name, "absent")) != check.outcome:
            yield replace(check, detail=f"was {was}; {check.detail}", subject=subject_of(check))
    for name, was in before.items():
        yield Check(name, "skipped", f"was {was}; now absent")
