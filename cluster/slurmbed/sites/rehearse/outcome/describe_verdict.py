"""The part of a rehearsal's report that tells the verdict, its causes and what was accepted."""

from collections import Counter
from collections.abc import Iterator, Mapping

from slurmbed.model.site import ranges
from slurmbed.report.finding import Finding, place
from slurmbed.report.model import CaseOutcome, Item, JUnitCase, Section, Styled
from slurmbed.report.units import counted
from slurmbed.sites.rehearse.outcome.results import RehearsalResults
from slurmbed.sites.rehearse.outcome.verdict import DOUBTS, Agreement, Blocker, BlockerKind

# Programs look for these words, so no one of them may hold another.
_WORDS = {"ready": " is ready", "not ready": " is NOT ready", "could not tell": ": could not tell"}
_STYLES = {"ready": "passed", "not ready": "failed", "could not tell": "warning"}
# Each kind of cause, the gravest first, with its section's title and its name for one and for many.
_KINDS: dict[BlockerKind, tuple[str, str, str]] = {
    "error": ("Errors", "error", "errors"),
    "loss": ("What the change takes away", "loss", "losses"),
    "check": ("Failed checks", "failed check", "failed checks"),
    "failure": ("Where slurmbed itself failed", "failure of slurmbed", "failures of slurmbed"),
    "untried": ("What could not be tried", "part not tried", "parts not tried"),
}
# The text shows so many causes of a kind.
_MOST = 25


def headline(report: RehearsalResults) -> str:
    """Return the verdict, with the number of its causes."""
    kinds = Counter(cause.kind for cause in report.causes)
    counts = [_counted(number, kind) for kind, number in _by_weight(kinds)]
    if report.accepted:
        counts.append(f"{len(report.accepted):,} accepted")
    return _sentence(report, counts)


def summary(report: RehearsalResults) -> Styled:
    """Return the verdict with all counts, which is the last line of the text."""
    compared, causes = report.against is not None, report.causes
    new = "new " if compared else ""
    errors = Counter(cause.inherited for cause in causes if cause.kind == "error")
    counts = [counted(errors[False], f"{new}error")]
    if errors[True]:
        counts.append(counted(errors[True], "old error"))
    kinds = Counter[BlockerKind](cause.kind for cause in causes if cause.kind != "error")
    counts += [_counted(number, kind) for kind, number in _by_weight(kinds)]
    warnings = sum(finding.severity == "warning" for finding in report.warnings)
    counts.append(counted(warnings, f"{new}warning"))
    if compared:
        counts.append(f"{counted(report.unchanged, 'finding')} as in {report.against}")
    else:
        passed = sum(check.outcome == "passed" for check in report.checks)
        counts.append(f"{passed} of {counted(len(report.checks), 'check')} passed")
    if compared or report.upgraded_from:
        counts.append(counted(sum(not change.cosmetic for change in report.changes), "change"))
        sent = counted(report.requests, "request")
        counts.append(f"{len(report.behaviour)} of {sent} with another fate")
    if report.accepted:
        counts.append(f"{len(report.accepted):,} accepted")
    counts.append(f"{len(report.unrehearsed)} unrehearsed")
    ran = f" Ran {len(report.nodes)} of {report.site_nodes} nodes: {ranges.brief(report.nodes)}."
    text = _sentence(report, counts) + (ran if report.nodes else "")
    return Styled(text, _STYLES[report.verdict])


def sections(report: RehearsalResults, *, brief: bool) -> Iterator[Section]:
    """Yield the causes by kind, then what the accept file covers, and its stale entries."""

    def table(title: str, items: list[Item], heads: tuple[str, ...]) -> Section:
        shown = items[:_MOST] if brief else items
        return Section(title, shown, heads, more=len(items) - len(shown)).with_total()

    for kind, (title, *_) in _KINDS.items():
        causes = [cause for cause in report.causes if cause.kind == kind]
        heads = ("Outcome", "Check") if kind == "check" else ("Kind", "Where", "What", "Fix")
        causes.sort(key=lambda cause: (not cause.stops_slurm, cause.inherited))
        yield table(title, [_cause(cause, report.against) for cause in causes], heads)
    yield Section(paragraphs=[Styled(hint, "quiet") for hint in _hints(report)])
    yield table("Accepted", [*map(_accepted, report.accepted)], ("Kind", "What", "Reason"))
    title = "Accepted but no longer found, which --update-accept drops"
    yield table(title, [*map(_stale, report.stale)], ("Kind", "What", "Reason"))


def _hints(report: RehearsalResults) -> Iterator[str]:
    causes = report.causes
    if any(cause.stops_slurm for cause in causes):
        if report.agreed is not None:
            yield "What stops Slurm cannot be accepted."
    # An error can be accepted too, but is better mended.
    elif causes and all(c.acceptable and c.kind in ("loss", "untried") for c in causes):
        flags = "--accept FILE --update-accept" if report.agreed is None else "--update-accept"
        yield f"If the site agrees to all of this, {flags} records that."


def _cause(cause: Blocker, against: str | None) -> Item:
    source, style = cause.source, "warning" if cause.kind in DOUBTS else "error"
    label = source.label if isinstance(source, Finding) and cause.kind == "error" else cause.kind
    where = place(cause.file, cause.line) if cause.file else ""
    message = cause.message + (f"\n{against} has this too." if cause.inherited else "")
    text = ": ".join(filter(None, [where, label if cause.kind == "error" else "", message]))
    lines = (text + (f"\nfix: {cause.fix}" if cause.fix else "")).split("\n")
    case = _case(cause, "error" if cause.kind in DOUBTS else "failed")
    if cause.kind == "check":
        return Item([(Styled("failed", style), message)], lines, case)
    return Item([(Styled(label, style), where, message, cause.fix)], lines, case)


def _accepted(cause: Blocker) -> Item:
    case = _case(cause, "skipped")
    why = f"accepted: {cause.reason}" if cause.reason else "accepted"
    case = case._replace(text=f"{why}\n{case.text}")
    where = f"{place(cause.file, cause.line)}: " if cause.file else ""
    return _entry(cause.kind, where + cause.message, cause.reason, case)


def _stale(entry: Agreement) -> Item:
    case = JUnitCase("stale", entry.subject, "passed", "It is accepted, but no longer found.")
    return _entry(entry.kind, entry.subject, entry.reason, case)


def _entry(kind: str, what: str, reason: str, case: JUnitCase) -> Item:
    text = f"{kind}: {what}" + (f"\nreason: {reason}" if reason else "")
    return Item([(kind, what, reason)], text.split("\n"), case)


def _case(cause: Blocker, outcome: CaseOutcome) -> JUnitCase:
    if isinstance(source := cause.source, Finding):
        text = f"{source.message}\n{source.fix}"
        return JUnitCase("findings", str(source), outcome, text, source.file, source.line)
    return JUnitCase("checks", source.name, outcome, source.detail)


def _by_weight(kinds: Mapping[BlockerKind, int]) -> list[tuple[BlockerKind, int]]:
    return [(kind, kinds[kind]) for kind in _KINDS if kind in kinds]


def _counted(number: int, kind: BlockerKind) -> str:
    _, one, many = _KINDS[kind]
    return f"{number:,} {one if number == 1 else many}"


def _sentence(report: RehearsalResults, counts: list[str]) -> str:
    verdict = f"{report.site}{_WORDS[report.verdict]} for Slurm {report.slurm}"
    return f"{verdict}: {', '.join(counts)}." if counts else f"{verdict}."
