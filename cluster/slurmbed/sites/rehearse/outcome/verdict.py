"""The verdict of a rehearsal, and what causes it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from slurmbed.base.text import plain
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.outcome.identity import subject_of, told

Verdict = Literal["ready", "not ready", "could not tell"]
BlockerKind = Literal["loss", "error", "check", "untried", "failure"]
DOUBTS = ("untried", "failure")


@dataclass(frozen=True)
class Agreement:
    """An entry of the accept file. It covers the one blocker of that kind and subject."""

    kind: BlockerKind
    subject: str
    reason: str = ""


@dataclass(frozen=True)
class Blocker:
    """A finding or a check that keeps a site from being ready, unless the site has accepted it."""

    kind: BlockerKind
    subject: str
    source: Finding | Check
    # The old side has it too.
    inherited: bool = False
    # The entry that covers it.
    agreement: Agreement | None = None

    @property
    def stops_slurm(self) -> bool:
        source = self.source
        return source.effect == "dies" if isinstance(source, Finding) else source.kind == "start"

    @property
    def acceptable(self) -> bool:
        """No agreement makes Slurm start, or makes up for a rehearsal that broke."""
        whole = isinstance(self.source, Check) and self.source.kind == "whole"
        return not (self.stops_slurm or whole or self.source.doubt == "failure")

    @property
    def reason(self) -> str:
        return self.agreement.reason if self.agreement else ""

    @property
    def message(self) -> str:
        return self.source.message if isinstance(self.source, Finding) else told(self.source)

    @property
    def file(self) -> str | None:
        return self.source.file if isinstance(self.source, Finding) else None

    @property
    def line(self) -> int | None:
        return self.source.line if isinstance(self.source, Finding) else None

    @property
    def fix(self) -> str:
        return self.source.fix if isinstance(self.source, Finding) else ""


def kind_of(source: Finding | Check) -> BlockerKind | None:
    """Return how a finding or a check stands in the way, or None if it does not."""
    if isinstance(source, Check) and source.outcome == "failed":
        return "check"
    if isinstance(source, Finding) and source.severity == "error":
        return "loss" if source.loss else "error"
    return source.doubt or None


def blockers(
    own: Iterable[Finding | Check],
    inherited: Iterable[Finding | Check],
    agreed: Iterable[Agreement],
) -> Iterator[Blocker]:
    """Yield what stands in the way. Those that are alike are numbered, so each needs an entry."""
    entries = {(entry.kind, entry.subject): entry for entry in agreed}
    seen = Counter[tuple[str, str]]()
    for is_inherited, sources in ((True, inherited), (False, own)):
        for source in sources:
            if not (kind := kind_of(source)):
                continue
            subject = plain(" ".join(subject_of(source).split()))
            seen[kind, subject] += 1
            if (number := seen[kind, subject]) > 1:
                subject += f" (#{number})"
            blocker = Blocker(kind, subject, source, is_inherited)
            entry = entries.get((kind, subject)) if blocker.acceptable else None
            yield Blocker(kind, subject, source, is_inherited, entry)


def decide(causes: Iterable[Blocker]) -> Verdict:
    """Return the verdict. One sure fault settles it, whatever else is in doubt."""
    kinds = {cause.kind for cause in causes}
    if kinds.difference(DOUBTS):
        return "not ready"
    return "could not tell" if kinds else "ready"
