"""What becomes of a rehearsal that ends in an error."""

from collections.abc import Callable

from slurmbed.base import progress
from slurmbed.base.errors import EngineError, SpecError
from slurmbed.base.secrets import redact
from slurmbed.model.site.notes import UnusableSite
from slurmbed.report.finding import Doubt
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.outcome.report import Rehearsal


def retried(attempt: Callable[[], Rehearsal]) -> Rehearsal:
    """Return an attempt's report. If slurmbed or the engine fails, make one more."""
    try:
        return attempt()
    except SpecError:
        raise
    except Exception as error:
        progress.say(f"trying once more, after: {_told(error)}")
    return attempt()


def report_of(error: Exception, site: str, slurm: str) -> Rehearsal:
    """Return the report of a rehearsal that raised, which is never ready."""
    if isinstance(error, UnusableSite):
        return Rehearsal(site, slurm, error.findings)
    doubt: Doubt = "untried" if isinstance(error, SpecError) else "failure"
    check = Check("rehearsal", "skipped", _told(error), "whole", doubt=doubt)
    return Rehearsal(site, slurm, checks=(check,))


def _told(error: Exception) -> str:
    """Return what a report may say of an error. A command's output may quote a private file."""
    if isinstance(error, EngineError | SpecError):
        return redact(str(error))
    return f"slurmbed failed with {type(error).__name__}"
