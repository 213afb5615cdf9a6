"""A report, described once. The modules `text`, `page` and `junit` each render it in one form."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from slurmbed.report.finding import Finding, place


class Styled(NamedTuple):
    """Text with a class of the stylesheet, such as `failed` or `quiet`."""

    text: str
    style: str

    def __str__(self) -> str:
        return self.text


Cells = Sequence[str | Styled]
CaseOutcome = Literal["passed", "failed", "error", "skipped"]


class JUnitCase(NamedTuple):
    """A test case in JUnit XML. The `text` of one that passed is its output."""

    group: str
    name: str
    outcome: CaseOutcome
    text: str = ""
    file: str | None = None
    line: int | None = None


class Item(NamedTuple):
    """One thing in a section, with its rows of the section's table."""

    rows: Sequence[Cells]
    # What a terminal shows instead of the rows.
    lines: Sequence[str] = ()
    case: JUnitCase | None = None
    # The rest is for the page. With a caption, the rows are a table of their own that folds.
    caption: str = ""
    diff: Sequence[str] = ()
    style: str = ""
    anchor: str = ""


class LinePlot(NamedTuple):
    """Heights and the places of the axes' labels run from 0 to 1."""

    title: str
    lines: Mapping[Styled, Sequence[float]]
    across: Mapping[float, str]
    up: Mapping[float, str]


class BarPlot(NamedTuple):
    """Each bar has a label, a signed value, a margin to mark around zero and the value as text."""

    title: str
    bars: Sequence[tuple[str, float, float, str]]


class Section(NamedTuple):
    """A table and the paragraphs after it. A table without items is left out, with its title."""

    title: str = ""
    items: Sequence[Item] = ()
    heads: Sequence[str] = ()
    style: str = ""
    # How many further items were left off.
    more: int = 0
    paragraphs: Cells = ()
    # Only the page shows these: a number beside the title, and plots after the paragraphs.
    total: int = 0
    plots: Sequence[LinePlot | BarPlot] = ()
    # The page shows it on a click, and the text has only its title and total.
    folded: bool = False

    def with_total(self) -> "Section":
        return self._replace(total=sum(len(item.rows) for item in self.items))

    @property
    def rest(self) -> str:
        return f"and {self.more:,} more, which the JSON has" if self.more else ""


class Document(NamedTuple):
    """`parts` holds groups of sections, the most important first.

    A page begins with the verdict and that part. Text ends with them, where a terminal stops,
    unless there is a `headline`: then it begins with that, and has the page's order.
    """

    title: str
    subtitles: Sequence[str]
    verdict: Styled
    parts: Sequence[Sequence[Section]]
    warnings: Sequence[str] = ()
    headline: str = ""


def listing(title: str, texts: Iterable[str]) -> Section:
    return Section(title, [Item([[text]], text.split("\n")) for text in texts])


def findings_table(title: str, findings: Iterable[Finding], *, resolved: bool = False) -> Section:
    """Each is a test case that passes, but one that is `resolved` is none, and has no fix."""
    items = []
    for finding in findings:
        file, line, message, fix = finding.file, finding.line, finding.message, finding.fix
        where = place(file, line)
        rows: list[Cells] = [(Styled(finding.label, finding.severity), where, message, fix)]
        if resolved:
            items.append(Item(rows, str(finding).split("\n")))
            continue
        text = f"{where}: {finding.label}: {message}" + (f"\nfix: {fix}" if fix else "")
        case = JUnitCase("findings", str(finding), "passed", f"{message}\n{fix}", file, line)
        items.append(Item(rows, text.split("\n"), case))
    return Section(title, items, ("Severity", "Where", "What", "Fix"))
