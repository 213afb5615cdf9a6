"""The result of a rehearsal, as data, as text for a person, and as JUnit XML."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from slurmbed.model.site import ranges
from slurmbed.model.site.notes import Change
from slurmbed.report.finding import Finding, place
from slurmbed.report.units import counted
from slurmbed.sites.rehearse import differences
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.differences import Behaviour, Difference, Fate, grouped
from slurmbed.sites.rehearse.page import Page

VERSION = 1
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Rehearsal:
    """What `rehearse` found. A site is ready if it has no error and no check failed."""

    site: str
    slurm: str
    ready: bool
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
    # Exactly the Slurm that ran, and in an upgrade the one before it.
    build: str = ""
    upgraded_from: str = ""
    # How the two sides differ, and the number of requests that each was sent.
    changes: tuple[Difference, ...] = ()
    behaviour: tuple[Behaviour, ...] = ()
    requests: int = 0
    unrehearsed: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return what `slurmbed rehearse --json` prints."""
        return {"version": VERSION, **_as_json(self)}

    def to_html(self) -> str:
        """Return one page that needs no other file."""
        sides = [f"Slurm {self.build or self.slurm}"]
        sides += [f"upgraded from {self.upgraded_from}"] if self.upgraded_from else []
        sides += [f"compared with {self.against}"] if self.against else []
        made = Page(f"Rehearsal of {self.site}", ", ".join(sides), _verdict(self), self.ready)
        compared = self.against is not None
        made.findings("New findings" if compared else "Findings", self.findings)
        made.behaviour(self.behaviour)
        made.changes(self.changes)
        made.findings(f"No longer found (lines of {self.against})", self.resolved)
        checks = [(each.outcome, each.name, each.detail) for each in self.checks]
        made.table("Checks", ("Outcome", "Check", "Detail"), checks)
        made.table("Unrehearsed", (), [(each,) for each in self.unrehearsed])
        made.table("Changed for the model", (), [(each,) for each in _changes(self)])
        return str(made)

    def to_junit(self) -> str:
        """Return JUnit XML, with a test case for each check and each finding."""
        suite = ElementTree.Element("testsuite", name=f"slurmbed rehearse {self.site}")

        properties = ElementTree.SubElement(suite, "properties")
        for name, value in {"build": self.build, "upgraded_from": self.upgraded_from}.items():
            if value:
                ElementTree.SubElement(properties, "property", name=name, value=value)

        def case(group: str, name: str, tag: str | None, message: str) -> ElementTree.Element:
            element = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
            if tag:
                attributes = {} if tag == "system-out" else {"message": message.partition("\n")[0]}
                ElementTree.SubElement(element, tag, attributes).text = message
            return element

        for check in self.checks:
            tag = {"failed": "failure", "skipped": "skipped"}.get(check.outcome)
            case("checks", check.name, tag, check.detail)
        for finding in self.findings:
            tag = "failure" if finding.severity == "error" else "system-out"
            element = case("findings", str(finding), tag, f"{finding.message}\n{finding.fix}")
            element.set("file", finding.file)
            if finding.line is not None:
                element.set("line", str(finding.line))
        for change in self.changes:
            case("changes", change.subject, "system-out", f"{change}\n{change.diff}")
        for summary, rows in grouped(self.behaviour).items():
            case("behaviour", summary, "system-out", "\n".join(map(str, rows)))
        case("verdict", "ready", None if self.ready else "failure", _verdict(self))
        for attribute, path in (
            ("tests", "testcase"),
            ("failures", "*/failure"),
            ("skipped", "*/skipped"),
        ):
            suite.set(attribute, str(len(suite.findall(path))))
        root = ElementTree.Element("testsuites")
        root.append(suite)
        ElementTree.indent(root)
        document = ElementTree.tostring(root, encoding="unicode")
        return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_IN_XML.sub("?", document)}\n'

    def __str__(self) -> str:
        compared = self.against is not None
        width = max((len(check.name) for check in self.checks), default=0)
        checks = (f"{c.outcome:<8}{c.name:<{width}}  {c.detail}".rstrip() for c in self.checks)
        earlier = self.upgraded_from and f"upgraded from {self.upgraded_from}"
        sections = {
            "Slurm": filter(None, [self.build, earlier]),
            "Changed for the model": _changes(self),
            # A comparison leaves out the changes and checks that would tell of these.
            "Unrehearsed": self.unrehearsed if compared else (),
            "Changes": differences.describe_changes(self.changes),
            "Requests with another fate": differences.describe_behaviour(self.behaviour),
            "Checks that are new or have another outcome" if compared else "Checks": checks,
            f"No longer found (lines of {self.against})": map(str, self.resolved),
            "New findings" if compared else "Findings": _findings(self.findings),
        }
        blocks = [_block(title, lines) for title, lines in sections.items()]
        return "\n\n".join([*filter(None, blocks), _verdict(self)])


# The keys of this version of the JSON. Any other field stays out of it.
_KEYS: dict[type, str] = {
    Rehearsal: "site slurm ready findings adapted checks nodes site_nodes against resolved "
    "unchanged build upgraded_from changes behaviour requests unrehearsed",
    Finding: "severity file line message fix effect",
    Change: "file line message unrehearsed inherent",
    Check: "name outcome detail",
    Difference: "kind name key old new file line diff",
    Behaviour: "summary user request old new rewritten",
    Fate: "outcome reason message job",
}


def _as_json(value: object) -> Any:
    if keys := _KEYS.get(type(value)):
        return {key: _as_json(getattr(value, key)) for key in keys.split()}
    if isinstance(value, tuple):
        return [*map(_as_json, value)]
    return dict(value) if isinstance(value, Mapping) else value


def _block(title: str, lines: Iterable[str]) -> str:
    body = ["  " + line.replace("\n", "\n      ") for line in lines]
    return "\n".join([f"{title}:", *body]) if body else ""


def _changes(report: Rehearsal) -> Iterator[str]:
    for change in report.adapted:
        untested = f" [unrehearsed: {change.unrehearsed}]" if change.unrehearsed else ""
        yield f"{place(change.file, change.line)}: {change.message}{untested}"


def _findings(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        fix = f"\nfix: {finding.fix}" if finding.fix else ""
        yield f"{place(finding.file, finding.line)}: {finding.label}: {finding.message}{fix}"


def _verdict(report: Rehearsal) -> str:
    severities = [finding.severity for finding in report.findings]
    outcomes = [check.outcome for check in report.checks]
    new = "" if report.against is None else "new "
    counts = [counted(severities.count(each), f"{new}{each}") for each in ("error", "warning")]
    if report.against is None:
        counts.append(f"{outcomes.count('passed')} of {counted(len(outcomes), 'check')} passed")
    else:
        counts.append(f"{counted(report.unchanged, 'finding')} as in {report.against}")
    if report.against is not None or report.upgraded_from:
        counts.append(counted(len(report.changes), "change"))
        sent = counted(report.requests, "request")
        counts.append(f"{len(report.behaviour)} of {sent} with another fate")
    counts.append(f"{len(report.unrehearsed)} unrehearsed")
    verdict = "is ready" if report.ready else "is NOT ready"
    ran = f" Ran {len(report.nodes)} of {report.site_nodes} nodes: {ranges.brief(report.nodes)}."
    summary = f"{report.site} {verdict} for Slurm {report.slurm}: {', '.join(counts)}."
    return summary + (ran if report.nodes else "")
