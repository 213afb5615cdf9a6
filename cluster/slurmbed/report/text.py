"""A report as text for a terminal."""

from collections.abc import Iterable

from slurmbed.base.table import align
from slurmbed.base.text import plain
from slurmbed.report.model import Document, Section


def render(report: Document) -> str:
    if report.headline:
        blocks = ["\n  ".join(map(plain, [report.headline, *report.subtitles]))]
        parts = report.parts
    else:
        blocks, parts = [_block(report.title, map(plain, report.subtitles))], report.parts[::-1]
    sections = [section for part in parts for section in part]
    for section in sections:
        if section.items and not section.folded:
            blocks.append(_block(section.title, filter(None, [*_lines(section), section.rest])))
        blocks += map(plain, section.paragraphs)
    if folded := [f"{s.title}: {s.total:,}" for s in sections if s.folded and s.items]:
        blocks.append(_block("Folded away, and listed by --html and --json", folded))
    closing = [*(f"WARNING: {warning}" for warning in report.warnings), report.verdict]
    return "\n\n".join([*blocks, "\n".join(map(plain, closing))])


def visible(text: object) -> str:
    """Spell out what `plain` does, but keep the line ends."""
    return "\n".join(map(plain, str(text).split("\n")))


def _lines(section: Section) -> list[str]:
    if section.items[0].lines:
        return ["\n      ".join(map(plain, item.lines)) for item in section.items]
    rows = [section.heads, *(row for item in section.items for row in item.rows)]
    return align([[*map(plain, row)] for row in rows if row])


def _block(title: str, lines: Iterable[str]) -> str:
    return "\n  ".join([f"{plain(title)}:", *lines])
