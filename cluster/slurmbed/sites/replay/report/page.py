"""A replay as one page, whose size does not depend on the number of jobs."""

from pathlib import Path
from xml.etree.ElementTree import Element

from slurmbed.base.markup import add, new_page, written
from slurmbed.sites.replay.report import plots, tables, words
from slurmbed.sites.replay.report.results import Results

_LOOK = Path(__file__).parents[2] / "rehearse" / "page.css"
_MOST_ROWS = 30
_MOST_MOVERS = 8


def write(report: Results) -> str:
    page, body = new_page(words.title(report), _LOOK)
    add(page[0], "style").text = Path(__file__).with_suffix(".css").read_text()
    add(body, "h1", words=words.title(report))
    add(body, "p", "quiet", " ".join(words.sites(report)))
    colour = "failed" if not report.passed else "passed" if report.gates else ""
    add(body, "p", f"verdict {colour}", words.outcome(report))
    for warning in words.warnings(report):
        add(body, "p", "verdict warning", warning)
    _table(body, tables.gates(report), "gates")
    _table(body, tables.overall(report), "figures")
    add(body, "p", words=words.trust(report))
    add(body, "p", "quiet", " ".join(words.definitions(report)))
    plots.draw(add(body, "div", "plots"), report)

    if unmoved := tables.nobody_moved(report):
        add(body, "p", words=unmoved)
    for table in tables.who_waits(report, _MOST_MOVERS):
        _table(body, table, "figures")
    for table in tables.not_started(report, _MOST_ROWS):
        _table(body, table)
    for table in tables.by_group(report, _MOST_ROWS):
        _table(body, table, "figures groups")
    _table(body, tables.left_out(report))
    _table(body, tables.Table("Notes", (), [[(note,)] for note in report.notes]))
    return written(page)


def _table(body: Element, table: tables.Table, classes: str = "") -> None:
    if not table.blocks:
        return
    add(body, "h2", words=table.title)
    element = add(add(body, "div", "wide"), "table", classes)
    if table.heads:
        heads = add(add(element, "thead"), "tr")
        for head in table.heads:
            add(heads, "th", words=head)
    for block in table.blocks:
        rows = add(element, "tbody")
        for cells in block:
            row = add(rows, "tr")
            for at, cell in enumerate(cells):
                add(row, "td", _colour(classes, at, cell), cell)
    if table.rest:
        add(body, "p", "quiet", table.rest)


def _colour(classes: str, column: int, cell: str) -> str:
    if classes == "gates" and not column:
        return cell
    if "figures" not in classes or not column or len(cell) < 2:
        return ""
    return {"~": "quiet", "+": "moved", "-": "moved"}.get(cell[0], "")
