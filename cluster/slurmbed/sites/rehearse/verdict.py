"""The verdict of a rehearsal, and what causes it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.identity import subject_of

Verdict = Literal["ready", "not ready", "could not tell"]
BlockerKind = Literal["loss", "error", "check", "untried", "failure"]
DOUBTS = ("untried", "failure")


@dataclass(frozen=True)
class Blocker:
    """A finding or a check that keeps a site from being ready, unless the site accepts it."""

    kind: BlockerKind
    source: Finding | Check
    # The old side has it too.
    inherited: bool = False
    # Why the site accepts it, if the accept file says.
    reason: str = ""

    @property
    def subject(self) -> str:
        return subject_of(self.source)

    @property
    def message(self) -> str:
        source = self.source
        return source.message if isinstance(source, Finding) else f"{source.name}: {source.detail}"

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


def blockers(sources: Iterable[Finding | Check], *, inherited: bool = False) -> Iterator[Blocker]:
    for source in sources:
        if kind := kind_of(source):
            yield Blocker(kind, source, inherited)


def decide(causes: Iterable[Blocker]) -> Verdict:
    """Return the verdict. One sure fault settles it, whatever else is in doubt."""
    kinds = {cause.kind for cause in causes}
    if kinds.difference(DOUBTS):
        return "not ready"
    return "could not tell" if kinds else "ready"
