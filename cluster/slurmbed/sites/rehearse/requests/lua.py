"""What watch.lua saw of a site's scripts: their errors, and the lines that never ran."""

import difflib
import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from slurmbed.base import private
from slurmbed.base.text import cut, encode
from slurmbed.lua import Chunk, strings
from slurmbed.model.site.folder import Folder
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.diagnosis.blame import lua_error
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest

_NO_WORK = {"end", "else", ")", "}", ",", ";"}
_REACH = "Add a request that gets there to the file of --requests."
_DEFINES = re.compile(r"(?:local )?function (?:\w+ [.:] )*(\w+)")
_ASSIGNS = re.compile(r"(?:local |for )?(?:\w+ \. )*(\w+(?: , \w+)*)(?: \[.*\])? (?:=|in) ")
_REFUSES = re.compile(r"\bslurm \. (ERROR|FAILURE|ESLURM_\w+)|\breturn (- 1|[2-8]\d{3})\b")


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
            texts = " ".join(node.text for node in source.nodes if node.kind == "string")
            words = {*re.findall(r"[\w-]+", texts)} - {"job_submit", "cli_filter"}
            modules = (path for path in folder.names if path.endswith(".lua"))
            waiting += [path for path in modules if posixpath.basename(path)[:-4] in words]
    return found


def phrases(source: bytes) -> list[str]:
    """Return the runs of words in a script's strings, between their formats."""
    pieces = (re.split(r"%[-\d.]*\w|[\x00-\x1f]", text) for text in strings(source))
    stripped = (piece.strip() for split in pieces for piece in split)
    return [piece for piece in stripped if len(piece) >= 10 and " " in piece]


def code(source: Chunk) -> dict[int, str]:
    """Return each line that has code, without its comment and with plain spacing."""
    return {number: " ".join(tokens) for number, tokens in source.tokens.items()}


def unreached(folder: Folder, policies: Sequence[str], notes: Sequence[str]) -> Iterator[Finding]:
    """Yield a warning for each run of lines that no request reached, in the files that loaded."""
    for name, source, first, last in _missed(folder, policies, notes):
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        message = f"no request reached {lines}: {_quoted(folder, name, source, first)}"
        yield Finding("warning", name, first, message, _REACH, untried=True)


def new_refusals(
    folder: Folder, policies: Sequence[str], notes: Sequence[str], old: Mapping[str, bytes]
) -> Iterator[Finding]:
    """Yield a doubt for each refusal that no request reached, if it, its condition or a name in
    that is not as in the `old` scripts."""
    changed, edited = _changed_names(scripts(folder, policies), old)
    for name, source, first, last in _missed(folder, policies, notes):
        lines = code(source)
        head = max((number for number in lines if number < first), default=first)
        text = " ".join(line for number, line in lines.items() if head <= number <= last)
        if not _REFUSES.search(text):
            continue
        fresh = edits(old.get(name, b""), folder.read(name))
        is_new = any(edit and edit.start <= last and head < edit.stop for edit in fresh)
        if is_new or changed.intersection(source.tokens[head]):
            digest = private.digest(encode(text if is_new else text + edited))
            where = f"{_quoted(folder, name, source, head)} [{digest[:10]}]"
            message = f"no request met this new refusal, so whom it stops is not known: {where}"
            found = Finding("warning", name, head, message, _REACH)
            yield found.in_doubt(f"{name}: a new refusal was not tried: {where}")


def _changed_names(sources: Mapping[str, Chunk], old: Mapping[str, bytes]) -> tuple[set[str], str]:
    """Return the names whose values an edit may change, as of a list of users, and the new lines.

    A line is taken to belong to the last function, and the last names assigned or looped over.
    """
    changed: set[str] = set()
    uses: list[tuple[Sequence[str], set[str]]] = []
    edited = []
    for name, source in sources.items():
        runs = edits(old.get(name, b""), source.code)
        function, assigned, owners, open_tables = "", "", set[str](), 0
        for number, line in code(source).items():
            # Lines that are gone belonged to what came before this one.
            if any(not run and run.start == number for run in runs):
                changed |= owners
            if match := _DEFINES.match(line):
                function, assigned = match[1], ""
            elif not open_tables and (match := _ASSIGNS.match(line)):
                assigned = match[1]
            owners = set(re.findall(r"\w+", f"{function} {assigned}"))
            open_tables += source.tokens[number].count("{") - source.tokens[number].count("}")
            uses.append((source.tokens[number], owners))
            if any(number in run for run in runs):
                changed |= owners
                edited.append(line)
    while more := {n for used, own in uses if changed.intersection(used) for n in own} - changed:
        changed |= more
    return changed, "\n".join(edited)


def edits(old: bytes, new: bytes) -> list[range]:
    """Return the runs of lines in which a script differs from an old one, but for its comments
    and its spacing. A run is empty where lines are only gone."""
    before, after = code(Chunk(old)), code(Chunk(new))
    numbers = [*after, max(after, default=0) + 1]
    matcher = difflib.SequenceMatcher(None, [*before.values()], [*after.values()], autojunk=False)
    return [
        range(numbers[start], numbers[end - 1] + 1 if end > start else numbers[start])
        for kind, _, _, start, end in matcher.get_opcodes()
        if kind != "equal"
    ]


def _missed(
    folder: Folder, policies: Sequence[str], notes: Sequence[str]
) -> Iterator[tuple[str, Chunk, int, int]]:
    """Yield each script that loaded with the first and last line of each run that never ran."""
    seen: dict[str, list[list[str]]] = {name: [] for name in policies}
    for kind, *rest in (note.split("\t") for note in notes):
        if kind in ("line", "called") and (name := _name(folder, rest[0])):
            seen.setdefault(name, []).append(rest[1:])
    for name, rows in seen.items():
        source = Chunk(folder.read(name))
        ran = {int(row[0]) for row in rows if len(row) == 1}
        for first, last in _runs(source, ran, [row for row in rows if len(row) > 1]):
            yield name, source, first, last


def _quoted(folder: Folder, name: str, source: Chunk, line: int) -> str:
    if private.is_private(folder.mode(name)):
        return private.stand_in(name, folder.read(name))
    return cut(source.code.decode(errors="replace").split("\n")[line - 1].strip(), 80)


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
