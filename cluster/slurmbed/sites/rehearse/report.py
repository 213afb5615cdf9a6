"""The result of a rehearsal, and the report that is made of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from slurmbed.base.text import cut
from slurmbed.model.site import ranges
from slurmbed.model.site.notes import Change
from slurmbed.report import page, text
from slurmbed.report.data import as_json
from slurmbed.report.finding import Finding, place
from slurmbed.report.model import (
    Document,
    Item,
    JUnitCase,
    Section,
    Styled,
    findings_table,
    listing,
)
from slurmbed.report.units import counted
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.differences import Behaviour, Difference, Fate, grouped
from slurmbed.sites.rehearse.verdict import Blocker, Verdict, blockers, decide

VERSION = 1
# The text shows so many lines of a diff, and so many requests of a group.
_MOST_LINES, _MOST_REQUESTS = 30, 4
_STYLES = {"ready": "passed", "not ready": "failed", "could not tell": "warning"}
_WORDS = {"ready": " is ready", "not ready": " is NOT ready", "could not tell": ": could not tell"}
_REQUEST_HEADS = ("User", "Request", "What else differs")


@dataclass(frozen=True)
class Rehearsal:
    """What `rehearse` found. A site is ready if there are no `causes` of another verdict."""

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

    @property
    def causes(self) -> tuple[Blocker, ...]:
        own = blockers([*self.findings, *self.checks])
        return (*own, *blockers(self.inherited, inherited=True))

    @property
    def verdict(self) -> Verdict:
        return decide(self.causes)

    @property
    def ready(self) -> bool:
        return self.verdict == "ready"

    def to_json(self) -> dict[str, Any]:
        """Return what `slurmbed rehearse --json` prints."""
        return {"version": VERSION, **as_json(self, _KEYS)}

    def to_html(self) -> str:
        """Return one page that needs no other file."""
        return page.render("report.html", report=_describe(self))

    def to_junit(self) -> str:
        """Return JUnit XML, with a test case for each check and each finding."""
        from slurmbed.report import junit

        properties = {"build": self.build, "upgraded_from": self.upgraded_from}
        return junit.render(_describe(self), f"slurmbed rehearse {self.site}", properties)

    def __str__(self) -> str:
        return text.render(_describe(self, brief=True))


_KEYS: dict[type, str] = {
    Rehearsal: "site slurm ready verdict causes findings adapted checks nodes site_nodes against "
    "resolved unchanged build upgraded_from changes behaviour requests unrehearsed",
    Blocker: "kind subject file line message fix inherited",
    Finding: "severity file line message fix effect",
    Change: "file line message unrehearsed inherent",
    Check: "name outcome detail",
    Difference: "kind name key old new file line diff",
    Behaviour: "summary user request old new rewritten",
    Fate: "outcome reason message job",
}


def _describe(report: Rehearsal, *, brief: bool = False) -> Document:
    """A `brief` report lists what went unrehearsed only where no other section tells of it."""
    compared = report.against is not None
    sides = [f"Slurm {report.build or report.slurm}"]
    if report.upgraded_from:
        sides.append(f"upgraded from {report.upgraded_from}")
    if compared:
        sides.append(f"compared with {report.against}")
    gone = f"No longer found (lines of {report.against})"
    checks = "Checks that are new or have another outcome" if compared else "Checks"
    fates = [_requests(*group) for group in grouped(report.behaviour).items()]
    changes = [*map(_change, report.changes)]
    sections = [
        findings_table("New findings" if compared else "Findings", report.findings),
        findings_table(gone, report.resolved, resolved=True),
        Section(checks, [*_checks(report.checks)], ("Outcome", "Check", "Detail")),
        Section("Requests with another fate", fates, _REQUEST_HEADS, "requests"),
        Section("Changes", changes, ("What", "Old", "New", "Where"), "changes"),
        listing("Unrehearsed", report.unrehearsed if compared or not brief else ()),
        listing("Changed for the model", map(_adaptation, report.adapted)),
    ]
    verdict = Styled(_verdict(report), _STYLES[report.verdict])
    parts = [[section.with_total()] for section in sections]
    return Document(f"Rehearsal of {report.site}", [", ".join(sides)], verdict, parts)


def _checks(checks: Sequence[Check]) -> Iterator[Item]:
    width = max((len(check.name) for check in checks), default=0)
    for check in checks:
        name, outcome, detail = check.name, check.outcome, check.detail
        lines = f"{outcome:<8}{name:<{width}}  {detail}".rstrip().split("\n")
        case = JUnitCase(
            "checks",
            name,
            "error" if check.doubt else outcome,
            "" if outcome == "passed" else detail,
        )
        yield Item([(Styled(outcome, outcome), name, detail)], lines, case)


def _requests(summary: str, group: Sequence[Behaviour]) -> Item:
    """The text has the first requests of the group, and the partitions of the others."""
    lines = [f"{summary}:", *map(str, group[:_MOST_REQUESTS])]
    if rest := group[_MOST_REQUESTS:]:
        named = re.findall(r"--partition=(\S*[^\s;])", " ".join(row.request for row in rest))
        where = f", as in {cut(', '.join(dict.fromkeys(named)), 200)}" if named else ""
        lines.append(f"and {len(rest)} more{where}")
    rows = [(row.user, row.request, row.detail) for row in group]
    case = JUnitCase("behaviour", summary, "passed", "\n".join(map(str, group)))
    return Item(rows, lines, case, caption=summary, style=group[0].new.outcome)


def _change(change: Difference) -> Item:
    where = place(change.file, change.line) if change.file else ""
    diff = change.diff.split("\n")[2:]
    lines = [f"{change}  ({where})" if where and change.line else str(change), *diff[:_MOST_LINES]]
    if rest := diff[_MOST_LINES:]:
        lines.append(f"... {counted(len(rest), 'more line')}")
    case = JUnitCase("changes", change.subject, "passed", f"{change}\n{change.diff}")
    rows = [(change.subject, change.old or "", change.new or "", where)]
    return Item(rows, lines, case, diff=diff)


def _adaptation(change: Change) -> str:
    untested = f" [unrehearsed: {change.unrehearsed}]" if change.unrehearsed else ""
    return f"{place(change.file, change.line)}: {change.message}{untested}"


def _verdict(report: Rehearsal) -> str:
    severities = [finding.severity for finding in report.findings]
    outcomes = [check.outcome for check in report.checks]
    new = "" if report.against is None else "new "
    counts = [counted(severities.count(kind), new + kind) for kind in ("error", "warning")]
    if report.against is None:
        counts.append(f"{outcomes.count('passed')} of {counted(len(outcomes), 'check')} passed")
    else:
        counts.append(f"{counted(report.unchanged, 'finding')} as in {report.against}")
    if report.against is not None or report.upgraded_from:
        counts.append(counted(len(report.changes), "change"))
        sent = counted(report.requests, "request")
        counts.append(f"{len(report.behaviour)} of {sent} with another fate")
    counts.append(f"{len(report.unrehearsed)} unrehearsed")
    ran = f" Ran {len(report.nodes)} of {report.site_nodes} nodes: {ranges.brief(report.nodes)}."
    summary = (
        f"{report.site}{_WORDS[report.verdict]} for Slurm {report.slurm}: {', '.join(counts)}."
    )
    return summary + (ran if report.nodes else "")
