"""A fault in a user's file, as the checker and a rehearsal report it."""

from dataclasses import dataclass, replace
from typing import Literal, Protocol

LUA_VERSIONS = ("5.1", "5.3", "5.4")

Severity = Literal["error", "warning", "note"]
# What a real daemon was seen to do about a fault. Empty where none showed either.
Effect = Literal["dies", "ignores", ""]
# Why a rehearsal cannot tell: a part of the site was not tried, or slurmbed itself failed.
Doubt = Literal["untried", "failure", ""]


class Located(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int | None: ...


@dataclass(frozen=True)
class Finding:
    """`line` is None where no one line is the cause.

    Only the checker of Lua sets `rule`, and `lua`, the versions that the finding concerns.
    `untried` marks one that tells of something that could not be tried. With a `doubt`, a
    rehearsal cannot say that the site is ready. `subject` names what the finding is about and
    covers nothing else; it has no line, so it stays the same from run to run. A `loss` is an
    error that tells of something that a change takes away.
    """

    severity: Severity
    file: str
    line: int | None
    message: str
    fix: str = ""
    effect: Effect = ""
    rule: str = ""
    lua: tuple[str, ...] = LUA_VERSIONS
    untried: bool = False
    doubt: Doubt = ""
    subject: str = ""
    loss: bool = False

    @classmethod
    def at(
        cls, where: Located, severity: Severity, message: str, fix: str, effect: Effect = ""
    ) -> "Finding":
        return cls(severity, where.file, where.line, message, fix, effect)

    def in_doubt(self, subject: str) -> "Finding":
        """Return it as the doubt that a part of the site, its `subject`, was not tried."""
        return replace(self, severity="warning", doubt="untried", subject=subject)

    @property
    def label(self) -> str:
        """Such as `error (Slurm dies)`."""
        said = {"dies": " (Slurm dies)", "ignores": " (Slurm ignores it)", "": ""}
        return self.severity + said[self.effect]

    def __str__(self) -> str:
        where = place(self.file, self.line)
        if not self.rule:
            return f"{where}: {self.message}"
        versions = "" if self.lua == LUA_VERSIONS else f" (Lua {', '.join(self.lua)})"
        return f"{where}: {self.severity}: {self.message}{versions} [{self.rule}]"


def place(file: str, line: int | None) -> str:
    return file if line is None else f"{file}:{line}"
