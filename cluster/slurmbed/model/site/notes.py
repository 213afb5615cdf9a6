"""What is said about a site: its faults, and the changes made to it."""

from dataclasses import dataclass

from slurmbed.base.errors import SpecError
from slurmbed.report.finding import Finding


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
        super().__init__("\n".join(f"{fault}. {fault.fix}".rstrip(". ") for fault in findings))
        self.findings = findings

    @classmethod
    def at(cls, file: str, line: int | None, message: str, fix: str = "") -> "UnusableSite":
        return cls(Finding("error", file, line, message, fix))
