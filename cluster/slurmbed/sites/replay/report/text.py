"""A replay as text for a terminal, which ends in what matters most."""

from collections.abc import Iterable

from slurmbed.base.table import align
from slurmbed.base.text import plain
from slurmbed.sites.replay.report import tables, words
from slurmbed.sites.replay.report.results import Results

_MOST_ROWS = 8
_MOST_MOVERS = 3


def write(report: Results) -> str:
    blocks = [
        _block(words.title(report), words.sites(report)),
        _table(tables.left_out(report)),
        _block("Notes", [*report.notes, *words.definitions(report)]),
        *map(_table, tables.by_group(report, _MOST_ROWS)),
        *map(_table, tables.not_started(report, _MOST_ROWS)),
        *map(_table, tables.who_waits(report, _MOST_MOVERS)),
        tables.nobody_moved(report),
        _table(tables.overall(report)),
        _table(tables.gates(report)),
        "\n".join(
            [
                words.trust(report),
                *(f"WARNING: {each}" for each in words.warnings(report)),
                words.outcome(report),
            ]
        ),
    ]
    return "\n\n".join(filter(None, blocks))


def _table(table: tables.Table) -> str:
    if not table.blocks:
        return ""
    rows = [table.heads, *(row for block in table.blocks for row in block)]
    lines = align([[plain(cell) for cell in row] for row in rows if row])
    return _block(table.title, filter(None, [*lines, table.rest]))


def _block(title: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{plain(title)}:", *(f"  {plain(line)}" for line in lines)])
