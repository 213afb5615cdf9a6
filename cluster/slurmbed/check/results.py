"""What the checker hands back."""

from dataclasses import dataclass
from typing import Literal

from slurmbed.base.text import cut

LUA_VERSIONS = ("5.1", "5.3", "5.4")

Severity = Literal["error", "warning", "note"]
Outcome = Literal["returned", "undefined", "error", "exec", "exit", "endless", "memory"]


@dataclass(frozen=True)
class Finding:
    """One thing wrong with a script. `lua` lists the versions it concerns."""

    severity: Severity
    rule: str
    file: str
    line: int | None
    message: str
    lua: tuple[str, ...] = LUA_VERSIONS

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        versions = "" if self.lua == LUA_VERSIONS else f" (Lua {', '.join(self.lua)})"
        return f"{place}: {self.severity}: {self.message}{versions} [{self.rule}]"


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

    outcome: Outcome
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
        count = len(self.findings)
        verdict = f"{count or 'no'} finding{'' if count == 1 else 's'}"
        summary = f"{self.file}: {verdict} in {self.calls} calls on Lua {', '.join(LUA_VERSIONS)}"
        if self.script != "runtime.lua":
            summary += f", as {self.script}"
        if not (self.complete or self.findings):
            summary += "; could not tell, as not all of it was tried"
        effects = (
            f"{self.file}:{each.line}: not carried out: {each} in {each.hook or 'the top level'}"
            for each in self.effects
            if each.kind not in ("read", "require")
        )
        return "\n".join([*effects, *map(str, self.notes + self.findings), summary])
