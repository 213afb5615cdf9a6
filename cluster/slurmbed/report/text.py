"""A report as text for a terminal."""

from collections.abc import Iterable

from slurmbed.base.table import align
from slurmbed.base.text import plain
from slurmbed.report.model import Document, Section


def render(report: Document) -> str:
    blocks = [_block(report.title, map(plain, report.subtitles))]
    for section in (section for part in reversed(report.parts) for section in part):
        if section.items:
            blocks.append(_block(section.title, filter(None, [*_lines(section), section.rest])))
        blocks += map(plain, section.paragraphs)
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
