"""The file of `--accept`: the losses, errors and doubts that a site has agreed to."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import tomlkit
from tomlkit.container import Container
from tomlkit.items import Comment, Item, Table

from slurmbed.base import progress, writing
from slurmbed.base.errors import SpecError
from slurmbed.base.text import of_file
from slurmbed.model.site.folder import read_limited
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.spec.base import Model
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.outcome.verdict import Agreement, BlockerKind

VERSION = 1

_TABLES: tuple[BlockerKind, ...] = ("loss", "error", "check", "untried")
_NEW_FILE = f"""\
# What this site has agreed to. `slurmbed rehearse --accept FILE --update-accept` writes it.
# Give each a reason between its last two quotes.
version = {VERSION}
"""
# The comments above a line and the one at its end, by the keys that lead to the line.
_Comments = dict[tuple[str, ...], tuple[list[str], str]]


class _AcceptFile(Model):
    version: Literal[1]
    loss: Mapping[str, str] = {}
    error: Mapping[str, str] = {}
    check: Mapping[str, str] = {}
    untried: Mapping[str, str] = {}


def read_agreements(path: Path, *, updating: bool) -> tuple[Agreement, ...]:
    """Return the file's entries. One that is to be updated must be writable, and may be missing."""
    if updating:
        writing.check_writable(path)
    elif not path.exists():
        raise SpecError(f"there is no file {path}; --update-accept writes one")
    return _load(path)[1]


def update(path: Path, report: Rehearsal) -> Rehearsal:
    """Write all that can be accepted into the file, and return the report under that file."""
    if any(cause.source.doubt == "failure" for cause in report.causes):
        progress.say(f"{path} is left as it is, as slurmbed failed")
        return report
    # Somebody may have written a reason while the rehearsal ran.
    text, agreed = _load(path)
    report = replace(report, agreed=agreed)
    new = [Agreement(cause.kind, cause.subject) for cause in report.causes if cause.acceptable]
    entries = (*({*agreed} - {*report.stale}), *new)
    if new or report.stale or not path.exists():
        writing.save(path, render(entries, text))
    progress.say(f"{path}: {len(new)} added, {len(report.stale)} dropped")
    return replace(report, agreed=entries)


def render(entries: Iterable[Agreement], earlier: str) -> str:
    """Return a file with a line for each entry, sorted, and the comments of the `earlier` one."""
    comments = _comments(earlier)

    def commented(text: str, *keys: str) -> Iterator[str]:
        above, beside = comments.get(keys, ([], ""))
        yield from above
        yield f"{text}  {beside}" if beside else text

    lines = [*commented(f"version = {VERSION}", "version")]
    ordered = sorted(entries, key=lambda entry: entry.subject)
    for kind in _TABLES:
        own = [entry for entry in ordered if entry.kind == kind]
        if own or any(comments.get((kind,), ())):
            lines += ["", *commented(f"[{kind}]", kind)]
        for entry in own:
            text = f"{_quoted(entry.subject)} = {_quoted(entry.reason)}"
            lines += commented(text, kind, entry.subject)
    if last := comments[()][0]:
        lines += ["", *last]
    return "\n".join(lines) + "\n"


def _load(path: Path) -> tuple[str, tuple[Agreement, ...]]:
    """Return a file's text and its entries. One that is missing or empty is a new one."""
    content = read_limited(path, str(path)) if path.exists() else b""
    try:
        text = of_file(content, "strict")
        table = tomllib.loads(text := text if text.strip() else _NEW_FILE)
        if (version := table.get("version", VERSION)) != VERSION:
            raise ValueError(f"it has version = {version!r}; this slurmbed reads version {VERSION}")
        file = _AcceptFile.checked(table)
    except (ValueError, RecursionError) as error:
        raise UnusableSite.at(str(path), None, str(error).replace("\n", "; ")) from None
    rows = (Agreement(kind, *row) for kind in _TABLES for row in getattr(file, kind).items())
    return text, tuple(rows)


def _quoted(text: str) -> str:
    # tomlkit writes an escape character as only TOML 1.1 reads it.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _comments(text: str) -> _Comments:
    """Return a file's comments by the keys of their line. Those at its end have no keys."""
    found: _Comments = {}
    above: list[str] = []
    for keys, item in _items(tomlkit.parse(text)):
        if isinstance(item, Comment):
            above.append(item.trivia.comment)
        elif keys:
            found[keys], above = (above, item.trivia.comment), []
    return found | {(): (above, "")}


def _items(table: Container, outer: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Item]]:
    """Yield all that a table holds, in the file's order. Comments and blank lines have no keys."""
    for key, item in table.body:
        keys = (*outer, key.key) if key else ()
        yield keys, item
        if isinstance(item, Table):
            yield from _items(item.value, keys)
