"""What the checker hands back."""

from dataclasses import dataclass
from typing import Literal

from slurmbed.base.text import cut
from slurmbed.report.finding import LUA_VERSIONS, Finding
from slurmbed.report.units import counted

Ending = Literal["returned", "undefined", "error", "exec", "exit", "endless", "memory"]


@dataclass(frozen=True)
class LogLine:
    """A line for Slurm's log, with its `lua: ` prefix."""

    level: str
    text: str


@dataclass(frozen=True)
class Effect:
    """Something the script asked for, and the checker did not do.

    `kind` is read, open (for writing), write, remove, rename, command, exec, exit, output, sleep,
    require or call.
    `target` is the path, command line, program or function; `args` is the rest, such as the text
    written or the program's arguments. `hook` is None at the top level.
    """

    kind: str
    target: str
    args: tuple[str, ...] = ()
    hook: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return cut(" ".join([self.kind, *map(repr, (self.target, *self.args))]), 120)


@dataclass(frozen=True)
class HookResult:
    """One call of one hook, the top level included.

    `result` is the code that Slurm would get; None if the hook is undefined or never returned.
    `error` and `line` say what went wrong, if anything did. `files` holds the pretended files as
    the call left them, ready to pass to the next.
    """

    outcome: Ending
    result: int | None
    error: str | None
    line: int | None
    logs: tuple[LogLine, ...]
    effects: tuple[Effect, ...]
    files: dict[str, str]


@dataclass(frozen=True)
class Report:
    """The verdict on a script.

    Notes tell what depends on the host or could not be checked; they are not findings.
    `effects` has the first effect of each kind from each line and hook. `script` is what the file
    was checked as: runtime.lua, job_submit.lua or cli_filter.lua.
    """

    file: str
    findings: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    effects: tuple[Effect, ...]
    calls: int
    script: str = "runtime.lua"

    @property
    def complete(self) -> bool:
        """Whether every hook that Slurm needs got every call."""
        return not any(note.rule in ("partial", "missing-hook") for note in self.notes)

    @property
    def ok(self) -> bool:
        return self.complete and not self.findings

    def __str__(self) -> str:
        verdict = counted(len(self.findings), "finding") if self.findings else "no findings"
        summary = f"{self.file}: {verdict} in {self.calls} calls on Lua {', '.join(LUA_VERSIONS)}"
        if self.script != "runtime.lua":
            summary += f", as {self.script}"
        if not (self.complete or self.findings):
            summary += "; could not tell, as not all of it was tried"
        effects = (
            f"{self.file}:{effect.line}: not carried out: {effect} "
            f"in {effect.hook or 'the top level'}"
            for effect in self.effects
            if effect.kind not in ("read", "require")
        )
        return "\n".join([*effects, *map(str, self.notes + self.findings), summary])
