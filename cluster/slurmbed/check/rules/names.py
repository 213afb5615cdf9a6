"""Names that do not exist and formats that lack arguments, whether or not a call reaches them."""

import re
from collections.abc import Iterator

from slurmbed.check.rules import Remark, nearest
from slurmbed.check.source import Mention, Source
from slurmbed.check.survey import Trial

_LIBRARIES = ("coroutine", "debug", "io", "math", "os", "string", "table", "utf8")
_FORMATS = re.compile(r"slurm\.log_(error|info|verbose|debug[234]?|user)|string\.format")
_CONVERSION = re.compile(r"%(?:%|[-+ #0]*\d*(?:\.\d*)?([aAcdeEfgGiopqsuxX])|(.?))", re.DOTALL)
# With any of these a script can make globals that its text does not show.
_DYNAMIC = {"_G", "_ENV", "setfenv", "module", "dofile", "loadfile", "load", "loadstring"}


def needed(source: Source) -> dict[str, list[Mention]]:
    """The global names, with their first field if they are libraries, that have to exist."""
    own = {each.name for each in source.mentions if each.assigned or each.tested}
    # A bare name may be a parameter, a loop variable or one of several locals.
    bare = {each.name for each in source.mentions if not each.called} - {"slurm"}
    found: dict[str, list[Mention]] = {}
    for each in source.mentions:
        if each.root in own or each.root in bare:
            continue
        fields = 2 if each.root == "slurm" or each.root in _LIBRARIES else 1
        name = ".".join(each.name.split(".")[:fields])
        if name not in own and (each.called or each.root == "slurm"):
            found.setdefault(name, []).append(each)
    return found


def remarks(source: Source, loads: list[Trial]) -> Iterator[Remark]:
    yield from _formats(source)
    wanted = needed(source)
    known = [name for trial in loads for name in trial.run.slurm_names]
    if not source.counts["slurm.user_msg"] and "user_msg" not in known:
        for each in wanted.get("slurm.log_user", []):
            yield unknown_field("user_msg", each.line, [])

    # A name exists on a version if any of its loads defined it.
    lacking: dict[str, set[str]] = {}
    for trial in loads:
        if trial.run.compiled:
            lacking[trial.lua] = lacking.get(trial.lua, set(wanted)) & set(trial.run.undefined)
    for name, mentions in wanted.items():
        versions = [lua for lua in lacking if name in lacking[lua]]
        everywhere = len(versions) == len(lacking)
        if versions and name.startswith("slurm."):
            yield from (unknown_field(name[6:], each.line, known) for each in mentions)
        elif versions and everywhere and not _may_define_globals(source):
            yield Remark("error", "unknown-name", mentions[0].line, f"{name} is not defined")
        elif not everywhere and not _picks_by_version(source, mentions[0].line):
            for lua in versions:
                message = f"{name} does not exist in every Lua"
                yield Remark("error", "lua-version", mentions[0].line, message, lua)


def unknown_field(field: str, line: int | None, known: list[str]) -> Remark:
    if field == "user_msg":
        message = "slurm.log_user and user_msg work only in job_submit.lua; use slurm.log_error"
        return Remark("error", "unknown-name", line, message)
    near = nearest(field, known)
    advice = f"; did you mean slurm.{near}?" if near else ""
    return Remark("error", "unknown-name", line, f"slurm.{field} does not exist{advice}")


def _may_define_globals(source: Source) -> bool:
    return any(
        each.root in _DYNAMIC or (each.name == "require" and "posix" not in "".join(each.after))
        for each in source.mentions
    )


def _picks_by_version(source: Source, line: int) -> bool:
    """Whether a test earlier in the text may keep this line from the wrong Lua."""
    return any(
        each.line <= line
        and (each.name == "_VERSION" or (each.tested and each.name in ("setfenv", "loadstring")))
        for each in source.mentions
    )


def _formats(source: Source) -> Iterator[Remark]:
    for call in source.mentions:
        if not (call.called and call.after[0] == "(" and _FORMATS.fullmatch(call.name)):
            continue
        first, *rest = [*source.arguments(call)] or [[]]
        if len(first) != 1 or first[0].kind != "string":
            continue
        conversions = [*_CONVERSION.finditer(first[0].text[1:-1])]
        count = sum(1 for each in conversions if each[1])
        # A call or `...` in the last place can give any number of values.
        open_ended = rest and rest[-1] and rest[-1][-1].text in (")", "...")
        if any(each[2] is not None for each in conversions):
            message = f"the format of {call.name} has a stray %; write %% for a percent sign"
            yield Remark("error", "format", call.line, message)
        elif count > len(rest) and not open_ended:
            message = f"the format of {call.name} takes {count} values, and gets {len(rest)}"
            yield Remark("error", "format", call.line, message)
