"""What the report of a rehearsal says: the verdict and its causes first, and the rest by weight."""

import re
from collections.abc import Iterator, Sequence

from slurmbed.base.text import cut
from slurmbed.model.site.notes import Change
from slurmbed.report.finding import place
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
from slurmbed.sites.rehearse import stranded
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.differences import Behaviour, Difference, grouped
from slurmbed.sites.rehearse.outcome import describe_verdict
from slurmbed.sites.rehearse.outcome.results import RehearsalResults
from slurmbed.sites.rehearse.outcome.verdict import kind_of

# The text shows so many lines of a diff, and so many requests of a group.
_MOST_LINES, _MOST_REQUESTS = 30, 4
_REQUEST_HEADS = ("User", "Request", "What else differs")
_CHANGE_HEADS = ("What", "Old", "New", "Where")


def describe(report: RehearsalResults, *, brief: bool = False) -> Document:
    """Return the report's document. A `brief` one, for a terminal, cuts long lists short."""
    compared = report.against is not None
    sides = [f"Slurm {report.build or report.slurm}"]
    if report.upgraded_from:
        sides.append(f"upgraded from {report.upgraded_from}")
    if compared:
        sides.append(f"compared with {report.against}")
    gone = f"No longer found (lines of {report.against})"
    tried = "Other checks" if any(map(kind_of, report.checks)) else "Checks"
    if compared:
        tried = "Checks that are new or have another outcome"
    checks = [*_checks([check for check in report.checks if not kind_of(check)])]
    fates = [_requests(*group) for group in grouped(report.behaviour).items()]
    changes = [_change(change) for change in report.changes if not change.cosmetic]
    cosmetic = [_change(change) for change in report.changes if change.cosmetic]
    shown = [
        stranded.section(report.stranded, report.captured_jobs, brief=brief),
        Section("Changes", changes, _CHANGE_HEADS, "changes"),
        Section("Requests with another fate", fates, _REQUEST_HEADS, "requests"),
        findings_table("New warnings" if compared else "Warnings", report.warnings),
        findings_table(gone, report.resolved, resolved=True),
        Section(tried, checks, ("Outcome", "Check", "Detail")),
    ]
    folded = [
        Section("Changes only in Slurm's formatting", cosmetic, _CHANGE_HEADS, "changes"),
        findings_table("Lua that no request reached", report.unreached),
        listing("Changed for the model", map(_adaptation, report.adapted)),
        listing("Unrehearsed", report.unrehearsed),
    ]
    sections = [
        *describe_verdict.sections(report, brief=brief),
        *(section.with_total() for section in shown),
        *(section.with_total()._replace(folded=True) for section in folded),
    ]
    return Document(
        f"Rehearsal of {report.site}",
        [", ".join(sides)],
        describe_verdict.summary(report),
        [sections],
        headline=describe_verdict.headline(report),
    )


def _checks(checks: Sequence[Check]) -> Iterator[Item]:
    width = max((len(check.name) for check in checks), default=0)
    for check in checks:
        name, outcome, detail = check.name, check.outcome, check.detail
        lines = f"{outcome:<8}{name:<{width}}  {detail}".rstrip().split("\n")
        case = JUnitCase("checks", name, outcome, "" if outcome == "passed" else detail)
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
