"""Names that do not exist and formats that lack arguments, whether or not a call reaches them."""

import re
from collections.abc import Iterator

from slurmbed.base.errors import nearest
from slurmbed.check.protocol import Execution
from slurmbed.check.rules import Remark
from slurmbed.lua import Chunk, Mention

_LIBRARIES = ("coroutine", "debug", "io", "math", "os", "string", "table", "utf8")
_FORMATS = re.compile(r"slurm\.log_(error|info|verbose|debug[234]?|user)|string\.format")
_CONVERSION = re.compile(r"%(?:%|[-+ #0]*\d*(?:\.\d*)?([aAcdeEfgGiopqsuxX])|(.?))", re.DOTALL)
# With any of these a script can make globals that its text does not show.
_DYNAMIC = {"_G", "_ENV", "setfenv", "module", "dofile", "loadfile", "load", "loadstring"}


def remarks(source: Chunk, loads: list[Execution]) -> Iterator[Remark]:
    yield from _formats(source)
    wanted = _needed(source)
    defined = {name for run in loads for name in run.names}
    if not source.counts["slurm.user_msg"] and "slurm.user_msg" not in defined:
        for use in wanted.get("slurm.log_user", []):
            yield unknown_field("user_msg", use.line, [])

    # A name exists on a version if any of its loads defined it. One stuck in C has listed none.
    lacking: dict[str, set[str]] = {}
    for run in loads:
        if run.names:
            lacking[run.lua] = lacking.get(run.lua, set(wanted)) - run.names
    for name, mentions in wanted.items():
        versions = [lua for lua in lacking if name in lacking[lua]]
        everywhere = len(versions) == len(lacking)
        if versions and name.startswith("slurm."):
            yield from (unknown_field(name[6:], use.line, loads) for use in mentions)
        elif versions and everywhere and not _may_define_globals(source):
            yield Remark("error", "unknown-name", mentions[0].line, f"{name} is not defined")
        elif not everywhere and not _picks_by_version(source, mentions[0].line):
            for lua in versions:
                message = f"{name} does not exist in every Lua"
                yield Remark("error", "lua-version", mentions[0].line, message, lua)


def unknown_field(field: str, line: int | None, loads: list[Execution]) -> Remark:
    if field == "user_msg":
        message = "slurm.log_user and user_msg work only in job_submit.lua; use slurm.log_error"
        return Remark("error", "unknown-name", line, message)
    known = (name[6:] for run in loads for name in run.names if name.startswith("slurm."))
    near = nearest(field, known, 0.7)
    advice = f"; did you mean slurm.{near}?" if near else ""
    return Remark("error", "unknown-name", line, f"slurm.{field} does not exist{advice}")


def _needed(source: Chunk) -> dict[str, list[Mention]]:
    """Return the global names that have to exist, a library's with its first field."""
    own = {use.name for use in source.mentions if use.assigned or use.tested}
    # A bare name may be a parameter, a loop variable or one of several locals.
    bare = {use.name for use in source.mentions if not use.called} - {"slurm"}
    found: dict[str, list[Mention]] = {}
    for use in source.mentions:
        if use.root in own or use.root in bare:
            continue
        fields = 2 if use.root == "slurm" or use.root in _LIBRARIES else 1
        name = ".".join(use.name.split(".")[:fields])
        if name not in own and (use.called or use.root == "slurm"):
            found.setdefault(name, []).append(use)
    return found


def _may_define_globals(source: Chunk) -> bool:
    modules = (use.arguments[:1] for use in source.mentions if use.name == "require")
    only_posix = all(module and "posix" in module[0].text for module in modules)
    return not only_posix or any(use.root in _DYNAMIC for use in source.mentions)


def _picks_by_version(source: Chunk, line: int) -> bool:
    """Whether a test earlier in the text may keep this line from the wrong Lua."""
    return any(
        use.line <= line
        and (use.name == "_VERSION" or (use.tested and use.name in ("setfenv", "loadstring")))
        for use in source.mentions
    )


def _formats(source: Chunk) -> Iterator[Remark]:
    for call in source.mentions:
        first, *rest = call.arguments or [call.node]
        if first.kind != "string" or not _FORMATS.fullmatch(call.name):
            continue
        conversions = [*_CONVERSION.finditer(first.text)]
        count = sum(1 for match in conversions if match[1])
        # A call or `...` in the last place can give any number of values.
        open_ended = rest and rest[-1].kind in ("function_call", "vararg_expression")
        if any(match[2] is not None for match in conversions):
            message = f"the format of {call.name} has a stray %; write %% for a percent sign"
            yield Remark("error", "format", call.line, message)
        elif count > len(rest) and not open_ended:
            message = f"the format of {call.name} takes {count} values, and gets {len(rest)}"
            yield Remark("error", "format", call.line, message)
