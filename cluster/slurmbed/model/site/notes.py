"""What is said about a site: its faults, and the changes made to it."""

from dataclasses import dataclass
from typing import Literal

from slurmbed.base.errors import SpecError
from slurmbed.model.site.syntax import Pair

Severity = Literal["error", "warning"]
# What a real daemon was seen to do about a fault. Empty where none showed either.
Effect = Literal["dies", "ignores", ""]


@dataclass(frozen=True)
class Finding:
    """`file` is relative to the site's folder. `line` is None where no one line is the cause."""

    severity: Severity
    file: str
    line: int | None
    message: str
    fix: str = ""
    effect: Effect = ""

    @classmethod
    def at(
        cls, pair: Pair, severity: Severity, message: str, fix: str, effect: Effect = ""
    ) -> "Finding":
        return cls(severity, pair.file, pair.line, message, fix, effect)

    @property
    def label(self) -> str:
        """Such as `error (Slurm dies)`."""
        said = {"dies": " (Slurm dies)", "ignores": " (Slurm ignores it)", "": ""}
        return self.severity + said[self.effect]

    def __str__(self) -> str:
        return f"{place(self.file, self.line)}: {self.message}"


@dataclass(frozen=True)
class Change:
    """One way in which the model differs from the site, and what goes untested for it.

    It is `inherent` if no model could do without it, whatever the site writes or hands over.
    """

    file: str
    line: int | None
    message: str
    unrehearsed: str = ""
    inherent: bool = False


class UnusableSite(SpecError):
    """The folder cannot be read as a Slurm configuration."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("\n".join(f"{each}. {each.fix}".rstrip(". ") for each in findings))
        self.findings = findings


def place(file: str, line: int | None) -> str:
    return file if line is None else f"{file}:{line}"
