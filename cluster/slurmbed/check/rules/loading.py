"""Whether Slurm can load the script, finds its hooks, and does so quickly."""

import re
import unicodedata
from collections.abc import Iterator

from slurmbed.base.errors import nearest
from slurmbed.base.text import flaw
from slurmbed.check.plugins import RUNTIME, Plugin
from slurmbed.check.protocol import Execution
from slurmbed.check.rules import Remark
from slurmbed.lua import Chunk

_SLOW_INSTRUCTIONS, _SLOW_SECONDS = 500_000, 0.1
_AGAIN = "and it runs again for every call of every hook"


def remarks(plugin: Plugin, source: Chunk, loads: list[Execution]) -> Iterator[Remark]:
    for run in loads:
        if not run.compiled:
            yield Remark("error", "syntax", *_syntax(source, run), run.lua)
        elif run.outcome == "returned":
            if plugin == RUNTIME:
                yield from _cost(run)
            if run.code:
                message = f"the top level returns {run.code}, so Slurm refuses the script"
                yield Remark("note" if run.asked else "error", "bad-return", run.line, message)
    loaded = [run for run in loads if run.outcome == "returned"]
    if loaded:
        functions = {name for run in loaded for name in run.functions}
        yield from _hooks(plugin, source, functions, any(run.foreign for run in loaded))


def _syntax(source: Chunk, run: Execution) -> tuple[int | None, str]:
    if run.line == 1 and (problem := flaw(source.raw)):
        return 1, f"the file {problem}, which Lua cannot read; save it as plain UTF-8"
    words = (word for word in source.tokens[run.line or 0] if word[0] not in "\"'[")
    if stray := re.search(r"[^ -~]", "".join(words)):
        name = unicodedata.name(stray[0], "a control character").lower()
        return run.line, f"U+{ord(stray[0]):04X} ({name}) is not allowed outside a string"
    return run.line, run.error


def _cost(top: Execution) -> Iterator[Remark]:
    waits = [effect for effect in top.effects if effect.kind in ("command", "sleep")]
    if top.slept_seconds >= _SLOW_SECONDS:
        sleeps = [wait.line for wait in waits if "sleep" in wait.kind + wait.target]
        message = f"the top level waits {top.slept_seconds:.1f} s, {_AGAIN}"
        yield Remark("warning", "slow-top-level", sleeps[0] if sleeps else top.busy_line, message)
    elif top.instructions >= _SLOW_INSTRUCTIONS or top.cpu_seconds >= _SLOW_SECONDS:
        message = f"the top level computes for a long time, {_AGAIN}"
        yield Remark("warning", "slow-top-level", top.busy_line, message)
    elif waits and waits[0].kind == "command":
        message = f"the top level starts a command, {_AGAIN}"
        yield Remark("note", "slow-top-level", waits[0].line, message)


def _hooks(plugin: Plugin, source: Chunk, functions: set[str], foreign: bool) -> Iterator[Remark]:
    prefix = plugin.prefix
    absent = [hook for hook in plugin.hooks if prefix + hook not in functions]
    for name in sorted(functions - {prefix + hook for hook in plugin.hooks}):
        # A function that the script itself uses is no hook, whatever its name.
        if source.counts[name] > 1:
            continue
        line = mention.line if (mention := source.first(name)) else None
        stem = name.rpartition(prefix[-5:])[2].removeprefix("slurm_")
        ours = nearest(name[: len(prefix)], [prefix], 0.8)
        near = nearest(stem, absent, 0.7 if ours else 0.9)
        if near := near or nearest(name, [prefix + hook for hook in absent], 0.93):
            absent.remove(near.removeprefix(prefix))
            message = f"Slurm never calls {name}; did you mean {prefix}{near.removeprefix(prefix)}?"
            yield Remark("error", "misspelt-hook", line, message)
        elif ours:
            yield Remark("warning", "misspelt-hook", line, f"Slurm has no hook named {name}")
    for hook in absent:
        name = prefix + hook
        mention = source.first(name)
        if mention and mention.local and source.counts[name] == 1:
            message = f"{name} is local, so Slurm cannot find it"
            yield Remark("error", "missing-hook", mention.line, message)
        elif foreign and hook in plugin.required:
            message = f"{name} is not checked: it must come from code that the script loads"
            yield Remark("note", "missing-hook", None, message)
        elif hook in plugin.required:
            message = f"the required function {name} is not defined, so Slurm refuses the script"
            yield Remark("error", "missing-hook", mention.line if mention else None, message)
        elif mention and mention.node.parent in source.functions and not foreign:
            message = f"{name} is not defined once the top level has run, so Slurm skips it"
            yield Remark("warning", "missing-hook", mention.line, message)
