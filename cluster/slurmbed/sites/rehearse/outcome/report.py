"""The result of a rehearsal, and the report that is made of it."""

from dataclasses import dataclass
from typing import Any

from slurmbed.model.site.notes import Change
from slurmbed.report import page, text
from slurmbed.report.data import as_json
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.differences import Behaviour, Difference, Fate
from slurmbed.sites.rehearse.outcome.describe import describe
from slurmbed.sites.rehearse.outcome.results import RehearsalResults
from slurmbed.sites.rehearse.outcome.verdict import Agreement, Blocker
from slurmbed.sites.rehearse.real_data.result import Conversion
from slurmbed.sites.rehearse.stranded import JobCounts, StrandedJobs

VERSION = 1


@dataclass(frozen=True)
class Rehearsal(RehearsalResults):
    """What `rehearse` found, with the report in each of its forms."""

    def to_json(self) -> dict[str, Any]:
        """Return what `slurmbed rehearse --json` prints."""
        return {"version": VERSION, **as_json(self, _KEYS)}

    def to_html(self) -> str:
        """Return one page that needs no other file."""
        return page.render("report.html", report=describe(self))

    def to_junit(self) -> str:
        """Return JUnit XML, with a test case for each check and each finding."""
        from slurmbed.report import junit

        properties = {"build": self.build, "upgraded_from": self.upgraded_from}
        return junit.render(describe(self), f"slurmbed rehearse {self.site}", properties)

    def __str__(self) -> str:
        return text.render(describe(self, brief=True))


_KEYS: dict[type, str] = {
    Rehearsal: "site slurm ready verdict causes accepted stale findings adapted checks nodes "
    "site_nodes against resolved unchanged build upgraded_from changes behaviour requests "
    "unrehearsed conversion stranded captured_jobs",
    Conversion: "dump_bytes jobs steps associations queued_jobs slurmdbd_seconds slurmctld_seconds",
    Blocker: "kind subject file line message fix inherited acceptable reason",
    Agreement: "kind subject reason",
    Finding: "severity file line message fix effect",
    Change: "file line message unrehearsed inherent",
    Check: "name outcome detail",
    Difference: "kind name key old new file line diff cosmetic",
    Behaviour: "summary user request old new rewritten",
    StrandedJobs: "user state jobs request fate causes sure",
    JobCounts: "queue history requests left_out untouched unharmed stranded not_running not_known",
    Fate: "outcome reason message job",
}
