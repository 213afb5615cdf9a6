"""What a rehearsal found, and the verdict that follows from it."""

from dataclasses import dataclass
from functools import cached_property

from slurmbed.model.site.notes import Change
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.differences import Behaviour, Difference
from slurmbed.sites.rehearse.outcome.verdict import (
    Agreement,
    Blocker,
    Verdict,
    blockers,
    decide,
    kind_of,
)
from slurmbed.sites.rehearse.real_data.result import Conversion
from slurmbed.sites.rehearse.stranded import JobCounts, StrandedJobs


@dataclass(frozen=True)
class RehearsalResults:
    """A site is ready if there are no `causes` of another verdict."""

    site: str
    slurm: str
    findings: tuple[Finding, ...] = ()
    adapted: tuple[Change, ...] = ()
    checks: tuple[Check, ...] = ()
    # The nodes that ran, and the number that the site has.
    nodes: tuple[str, ...] = ()
    site_nodes: int = 0
    # In a comparison: the old folder, its findings that are gone, and the number that both have.
    against: str | None = None
    resolved: tuple[Finding, ...] = ()
    unchanged: int = 0
    # The findings and checks that stand in the way, but are left out as the old side has them too.
    inherited: tuple[Finding | Check, ...] = ()
    # Exactly the Slurm that ran, and in an upgrade the one before it.
    build: str = ""
    upgraded_from: str = ""
    # How the two sides differ, and the number of requests that each was sent.
    changes: tuple[Difference, ...] = ()
    behaviour: tuple[Behaviour, ...] = ()
    requests: int = 0
    unrehearsed: tuple[str, ...] = ()
    # Of the site's own database and state, if an upgrade was given them.
    conversion: Conversion | None = None
    # With a capture: its jobs that the change would strand, and what became of them all.
    stranded: tuple[StrandedJobs, ...] = ()
    captured_jobs: JobCounts | None = None
    # The entries of the accept file, if one was given.
    agreed: tuple[Agreement, ...] | None = None

    @cached_property
    def _blockers(self) -> tuple[Blocker, ...]:
        return tuple(blockers([*self.findings, *self.checks], self.inherited, self.agreed or ()))

    @property
    def causes(self) -> tuple[Blocker, ...]:
        """What keeps the site from being ready."""
        return tuple(blocker for blocker in self._blockers if not blocker.agreement)

    @property
    def accepted(self) -> tuple[Blocker, ...]:
        """What would be among the `causes`, if the accept file did not cover it."""
        return tuple(blocker for blocker in self._blockers if blocker.agreement)

    @property
    def stale(self) -> tuple[Agreement, ...]:
        """The entries that cover nothing, though this run could have found what they name."""
        if any(cause.stops_slurm or cause.source.doubt == "failure" for cause in self.causes):
            return ()
        compared = self.against is not None or bool(self.upgraded_from)
        used = {blocker.agreement for blocker in self.accepted}
        sought = (entry for entry in self.agreed or () if compared or entry.kind != "loss")
        return tuple(entry for entry in sought if entry not in used)

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """The findings that only advise, but for those of Lua that no request reached."""
        return tuple(found for found in self.findings if not (kind_of(found) or _unreached(found)))

    @property
    def unreached(self) -> tuple[Finding, ...]:
        return tuple(filter(_unreached, self.findings))

    @property
    def verdict(self) -> Verdict:
        return decide(self.causes)

    @property
    def ready(self) -> bool:
        return self.verdict == "ready"


def _unreached(finding: Finding) -> bool:
    """Say whether a finding only tells of lines that never ran."""
    return finding.untried and finding.line is not None and not kind_of(finding)
