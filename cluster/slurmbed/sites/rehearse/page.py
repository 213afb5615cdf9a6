"""A rehearsal as one page, to attach to a change request."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from slurmbed.base.markup import add, new_page, written
from slurmbed.report.finding import Finding, place
from slurmbed.sites.rehearse.differences import Behaviour, Difference, grouped

# A larger group of requests starts folded.
_MOST_OPEN = 8
_DIFF = {"+": "added", "-": "removed", "@": "quiet"}


class Page:
    """A section with nothing in it is left out."""

    def __init__(self, title: str, subtitle: str, verdict: str, ready: bool) -> None:
        self._page, self._body = new_page(title, Path(__file__).with_suffix(".css"))
        add(self._body, "h1", words=title)
        add(self._body, "p", "quiet", subtitle)
        add(self._body, "p", f"verdict {'passed' if ready else 'failed'}", verdict)

    def findings(self, title: str, findings: Sequence[Finding]) -> None:
        rows = [(e.label, place(e.file, e.line), e.message, e.fix) for e in findings]
        self.table(title, ("Severity", "Where", "What", "Fix"), rows)

    def behaviour(self, rows: Sequence[Behaviour]) -> None:
        self._heading("Requests with another fate", len(rows))
        for summary, group in grouped(rows).items():
            details = add(self._body, "details", group[0].new.outcome)
            if len(group) <= _MOST_OPEN:
                details.set("open", "")
            add(add(details, "summary", words=summary), "span", "count", str(len(group)))
            cells = [(row.user, row.request, row.detail) for row in group]
            _table(details, "requests", ("User", "Request", "What else differs"), cells)

    def changes(self, changes: Sequence[Difference]) -> None:
        self._heading("Changes", len(changes))
        cells = [
            (e.subject, e.old or "", e.new or "", place(e.file, e.line) if e.file else "")
            for e in changes
        ]
        if cells:
            _table(self._body, "changes", ("What", "Old", "New", "Where"), cells)
        for change in (each for each in changes if each.diff):
            details = add(self._body, "details", open="")
            add(details, "summary", words=change.name)
            block = add(details, "pre")
            for line in change.diff.split("\n")[2:]:
                add(block, "span", _DIFF.get(line[:1], ""), f"{line}\n")

    def table(self, title: str, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """The first word of a row, such as `failed` or `warning`, gives that cell its colour."""
        self._heading(title, len(rows))
        if rows:
            table = _table(self._body, "", heads, rows)
            for cell in table.findall("tr/td[1]") if heads else ():
                cell.set("class", (cell.text or "").partition(" ")[0])

    def __str__(self) -> str:
        return written(self._page)

    def _heading(self, title: str, count: int) -> None:
        if count:
            add(add(self._body, "h2", words=title), "span", "count", str(count))


def _table(
    parent: Element, classes: str, heads: Sequence[str], rows: Sequence[Sequence[str]]
) -> Element:
    table = add(parent, "table", classes)
    for tag, cells in [("th", heads)] * bool(heads) + [("td", row) for row in rows]:
        row = add(table, "tr")
        for cell in cells:
            add(row, tag, words=cell)
    return table
