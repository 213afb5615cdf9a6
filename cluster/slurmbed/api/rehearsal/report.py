"""The result of a rehearsal."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from slurmbed.model.site.notes import Change, Finding

VERSION = 1

Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    """One thing that was tried on the model. `detail` says what happened, or why it was not."""

    name: str
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class Rehearsal:
    """What `rehearse` found. A site is ready if it has no error and no check failed."""

    site: str
    slurm: str
    ready: bool
    findings: tuple[Finding, ...] = ()
    adapted: tuple[Change, ...] = ()
    checks: tuple[Check, ...] = ()
    # The nodes that ran, and the number that the site has.
    nodes: tuple[str, ...] = ()
    site_nodes: int = 0
    # In a comparison: the old folder, its findings that are gone, and the number that both have.
    against: str | None = None
    resolved: tuple[Finding, ...] = ()
    unchanged: int = 0

    def to_json(self) -> dict[str, Any]:
        """Return what `slurmbed rehearse --json` prints."""
        fields = asdict(self).items()
        lists = {key: list(value) if isinstance(value, tuple) else value for key, value in fields}
        return {"version": VERSION, **lists}

    def to_junit(self) -> str:
        """Return JUnit XML, with a test case for each check and each finding."""
        from slurmbed.api.rehearsal import views

        return views.junit(self)

    def __str__(self) -> str:
        from slurmbed.api.rehearsal import views

        return views.text(self)
