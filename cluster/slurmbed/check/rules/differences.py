"""Calls that should do the same and do not: on another Lua, or in a state that is kept."""

from collections import defaultdict
from collections.abc import Iterator

from slurmbed.check.protocol import Execution, HookCall
from slurmbed.check.results import Effect
from slurmbed.check.rules import Remark
from slurmbed.check.runner import KeptState
from slurmbed.lua import Chunk

_CHANGING = ("command", "exec", "open", "remove", "rename")
_FORGOTTEN = "but Slurm starts every call in a fresh state"


def between_versions(calls: list[Execution]) -> Iterator[Remark]:
    groups: dict[tuple[str, HookCall | None], list[Execution]] = defaultdict(list)
    for run in calls:
        # Whatever else a call did is a finding already.
        if run.code is not None or run.outcome in ("exec", "exit"):
            groups[run.world, run.call].append(run)
    for (world, call), (first, *others) in groups.items():
        for other in others:
            if difference := _difference(first, other):
                line, one, two = difference
                when = "if its commands fail, " if world == "failing" else ""
                message = f"{when}{call} {one} on Lua {first.lua}, but {two} on Lua {other.lua}"
                yield Remark("warning", "lua-version", line, message)
                break


def _difference(one: Execution, two: Execution) -> tuple[int | None, str, str] | None:
    if (one.outcome, one.code) != (two.outcome, two.code):
        return _fork(one, two), _ending(one), _ending(two)
    changes = [[effect for effect in run.effects if effect.kind in _CHANGING] for run in (one, two)]
    # `pairs` has no fixed order, so neither have the effects, nor the parts of one.
    if sorted("".join(map(_text, changes[0]))) == sorted("".join(map(_text, changes[1]))):
        return None
    only = [
        next((effect for effect in mine if effect not in theirs), None)
        for mine, theirs in (changes, changes[::-1])
    ]
    line = next((effect.line for effect in only if effect), one.line)
    first, second = (f"asks for {effect}" if effect else "does not" for effect in only)
    return line, first, second


def _text(effect: Effect) -> str:
    return effect.target + "".join(effect.args)


def _ending(run: Execution) -> str:
    return f"returns {run.code}" if run.outcome == "returned" else f"calls {run.outcome}"


def _fork(one: Execution, two: Execution) -> int | None:
    """Return the last line that both runs reached before they parted."""
    shared = None
    for mine, theirs in zip(one.lines, two.lines, strict=False):
        if mine != theirs:
            break
        shared = mine
    return shared or one.line


def between_states(source: Chunk, states: KeptState) -> Iterator[Remark]:
    fresh, kept = states
    for before, run, alone in zip(kept, kept[1:], fresh[1:], strict=False):
        if before.changed and _gains(run, alone):
            lines = [alone.line] if alone.outcome == "error" else []
            if use := _use(source, list(before.changed), [*lines, *run.lines]):
                message = f"{run.call} relies on what an earlier call left in `{use[0]}`"
                broken = alone.outcome == "error" and run.outcome != "error"
                yield Remark(
                    "error" if broken else "warning",
                    "kept-state",
                    alone.line if broken else use[1],
                    f"{message}, {_FORGOTTEN}",
                )
    for first, second in zip(kept[len(fresh) - 1 :], kept[2 * len(fresh) - 1 :], strict=False):
        growing = [
            name for name, total in second.changed.items() if first.changed.get(name) != total
        ]
        if use := _use(source, growing, [line for run in kept for line in run.lines]):
            message = f"`{use[0]}` counts from call to call, {_FORGOTTEN}"
            yield Remark("warning", "kept-state", use[1], message)


def _gains(kept: Execution, fresh: Execution) -> bool:
    """Whether a kept state changes what a call does. One that only saves work is a cache."""
    return (
        (kept.outcome, kept.code) != (fresh.outcome, fresh.code)
        or not set(kept.logs) <= set(fresh.logs)
        or not {effect for effect in kept.effects if effect.kind != "read"} <= set(fresh.effects)
    ) and (kept.outcome != "error" or fresh.outcome == "returned")


def _use(source: Chunk, names: list[str], lines: list[int | None]) -> tuple[str, int] | None:
    """Return the variable that is read first on these lines, and its line."""
    reads = {
        use.line: use.root for use in source.mentions if use.root in names and not use.assigned
    }
    return next(((reads[line], line) for line in lines if line is not None and line in reads), None)
