"""What watch.lua saw of a site's scripts: their errors, and the lines that never ran."""

import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from slurmbed.base import private
from slurmbed.base.text import cut
from slurmbed.lua import Chunk
from slurmbed.model.site.folder import Folder
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.diagnosis.blame import lua_error
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest

_NO_WORK = {"end", "else", ")", "}", ",", ";"}


def errors(folder: Folder, answers: Mapping[JobRequest, Answer], script: str) -> list[Finding]:
    """Return one finding for each line that fails. An error with no place is `script`'s."""
    found: dict[tuple[str, int | None], list[tuple[JobRequest, str]]] = {}
    for request, answer in answers.items():
        for note in answer.errors:
            _, message, *stack = note.split("\t")
            places = zip((_name(folder, chunk) for chunk in stack[::2]), stack[1::2], strict=False)
            place = next(((name, int(line)) for name, line in places if name), (script, None))
            found.setdefault(place, []).append((request, lua_error(message)))
    findings = []
    for (name, line), hits in found.items():
        request, message = min(hits, key=lambda hit: (len(str(hit[0])), str(hit[0])))
        outcome = answers[request].fate.outcome
        fix = f"Correct it. `{request}` as {request.user} gets there, and is {outcome}."
        findings.append(Finding("error", name, line, message, fix))
    return findings


def scripts(folder: Folder, policies: Sequence[str]) -> dict[str, Chunk]:
    """Return the policies, and the folder's modules that they name."""
    found: dict[str, Chunk] = {}
    waiting = [*policies]
    while waiting:
        if (name := waiting.pop(0)) not in found:
            found[name] = source = Chunk(folder.read(name))
            strings = " ".join(node.text for node in source.nodes if node.kind == "string")
            words = {*re.findall(r"[\w-]+", strings)} - {"job_submit", "cli_filter"}
            modules = (path for path in folder.names if path.endswith(".lua"))
            waiting += [path for path in modules if posixpath.basename(path)[:-4] in words]
    return found


def unreached(folder: Folder, policies: Sequence[str], notes: Sequence[str]) -> Iterator[Finding]:
    """Yield a warning for each run of lines that no request reached, in the files that loaded."""
    seen: dict[str, list[list[str]]] = {name: [] for name in policies}
    for kind, *rest in (note.split("\t") for note in notes):
        if kind in ("line", "called") and (name := _name(folder, rest[0])):
            seen.setdefault(name, []).append(rest[1:])
    for name, rows in seen.items():
        source, mode = Chunk(content := folder.read(name)), folder.mode(name)
        texts = source.code.decode(errors="replace").split("\n")
        ran = {int(row[0]) for row in rows if len(row) == 1}
        for first, last in _runs(source, ran, [row for row in rows if len(row) > 1]):
            lines = f"line {first}" if first == last else f"lines {first}-{last}"
            text = cut(texts[first - 1].strip(), 80)
            if private.is_private(mode):
                text = private.stand_in(name, content)
            fix = "Add a request that gets there to the file of --requests."
            message = f"no request reached {lines}: {text}"
            yield Finding("warning", name, first, message, fix, untried=True)


def _runs(source: Chunk, ran: set[int], called: list[list[str]]) -> Iterator[tuple[int, int]]:
    """Yield the first and last line of each stretch of code that never ran."""
    missed = {int(line) for row in called for line in row[2].split(",") if line} - ran
    ends = {int(row[1]) for row in called}
    # Lua tells which lines have code only for a function that is called.
    for function in source.functions:
        if function.lines[-1] not in ends:
            missed.update(function.lines[1:] or function.lines)
    working = [line for line, tokens in source.tokens.items() if not _NO_WORK.issuperset(tokens)]
    for is_missed, lines in itertools.groupby(working, missed.__contains__):
        if is_missed:
            run = [*lines]
            yield run[0], run[-1]


def _name(folder: Folder, chunk: str) -> str | None:
    name = folder.inside(chunk.removeprefix("@"))
    return name if name and folder.has(name) else None
