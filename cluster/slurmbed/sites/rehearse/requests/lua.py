"""What watch.lua saw of a site's scripts: their errors, and the lines that never ran."""

import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from slurmbed.base import private
from slurmbed.base.text import cut
from slurmbed.check.source import Source
from slurmbed.model.site.folder import Folder
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import UNREACHED
from slurmbed.sites.rehearse.requests.conditions import functions
from slurmbed.sites.rehearse.requests.requests import Answer, Request

_NO_WORK = {"end", "else", ")", "}", ",", ";"}


def errors(folder: Folder, answers: Mapping[Request, Answer], script: str) -> list[Finding]:
    """Return one finding for each line that fails. An error with no place is `script`'s."""
    found: dict[tuple[str, int | None], list[tuple[Request, str]]] = {}
    for request, answer in answers.items():
        for note in answer.errors:
            _, message, *stack = note.split("\t")
            places = zip(
                map(_name, itertools.repeat(folder), stack[::2]), stack[1::2], strict=False
            )
            place = next(((name, int(line)) for name, line in places if name), (script, None))
            found.setdefault(place, []).append((request, re.sub(r"^\S+\.lua:\d+: ", "", message)))
    findings = []
    for (name, line), hits in found.items():
        request, message = min(hits, key=lambda hit: (len(str(hit[0])), str(hit[0])))
        outcome = answers[request].fate.outcome
        fix = f"Correct it. `{request}` as {request.user} gets there, and is {outcome}."
        findings.append(Finding("error", name, line, f"Lua error: {message}", fix))
    return findings


def scripts(folder: Folder, policies: Sequence[str]) -> dict[str, Source]:
    """Return the policies, and the folder's modules that they name."""
    found: dict[str, Source] = {}
    waiting = [*policies]
    while waiting:
        if (name := waiting.pop(0)) not in found:
            found[name] = source = Source(folder.read(name))
            strings = " ".join(token.text for token in source.tokens if token.kind == "string")
            words = {*re.findall(r"[\w-]+", strings)} - {"job_submit", "cli_filter"}
            modules = (each for each in folder.names if each.endswith(".lua"))
            waiting += [each for each in modules if posixpath.basename(each)[:-4] in words]
    return found


def unreached(folder: Folder, policies: Sequence[str], notes: Sequence[str]) -> Iterator[Finding]:
    """Yield a warning for each run of lines that no request reached, in the files that loaded."""
    seen: dict[str, list[list[str]]] = {name: [] for name in policies}
    for kind, *rest in (note.split("\t") for note in notes):
        if kind in ("line", "called") and (name := _name(folder, rest[0])):
            seen.setdefault(name, []).append(rest[1:])
    for name, rows in seen.items():
        source, mode = Source(content := folder.read(name)), folder.mode(name)
        ran = {int(row[0]) for row in rows if len(row) == 1}
        for first, last in _runs(source, ran, [row for row in rows if len(row) > 1]):
            lines = f"line {first}" if first == last else f"lines {first}-{last}"
            text = cut(source.text.split("\n")[first - 1].strip(), 80)
            if private.is_private(mode):
                text = private.stand_in(name, content)
            fix = "Add a request that gets there to the file of --requests."
            yield Finding("warning", name, first, f"{UNREACHED} {lines}: {text}", fix)


def _runs(source: Source, ran: set[int], called: list[list[str]]) -> Iterator[tuple[int, int]]:
    """Lua tells which lines have code only for a function that is called."""
    tokens = source.tokens
    missed = {int(line) for row in called for line in row[2].split(",") if line} - ran
    ends = {int(row[1]) for row in called}
    for each in functions(tokens):
        first, last = tokens[each.first].line, tokens[each.last].line
        if last not in ends:
            missed.update(range(min(first + 1, last), last + 1))
    working = sorted({token.line for token in tokens if token.text not in _NO_WORK})
    for is_missed, lines in itertools.groupby(working, missed.__contains__):
        if is_missed:
            run = [*lines]
            yield run[0], run[-1]


def _name(folder: Folder, chunk: str) -> str | None:
    name = folder.inside(chunk.removeprefix("@"))
    return name if name and folder.has(name) else None
