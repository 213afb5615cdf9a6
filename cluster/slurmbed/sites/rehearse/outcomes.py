"""Run one thing that is tried on the model, and make a `Check` of how it went."""

from collections.abc import Callable, Sequence

from slurmbed.base import progress
from slurmbed.base.errors import CommandError, EngineError, WaitError
from slurmbed.base.text import encode
from slurmbed.live.slurm.records import Record
from slurmbed.sites.rehearse.checks import Cause, Check


class Skip(Exception):
    """A check cannot be made. It is `untried` if the site has something for it to try."""

    def __init__(self, why: str, *, untried: bool = False) -> None:
        super().__init__(why)
        self.untried = untried


class JobFailed(WaitError):
    """A job did not complete. It has no `jobs` if its submission was refused."""

    def __init__(self, detail: str, cause: Cause, said: str, jobs: Sequence[Record] = ()) -> None:
        super().__init__(detail)
        self.cause, self.said, self.jobs = cause, said, jobs

    @property
    def turned_away(self) -> bool:
        """Whether a job with other options may get through."""
        return self.cause in ("refused", "limit", "policy")


def run_check(name: str, action: Callable[[], str], failure: type[Exception] = WaitError) -> Check:
    """Run an action that returns its detail. A refused command or a `failure` fails the check."""
    progress.phase(f"trying: {name}")
    try:
        return Check(name, "passed", action())
    except Skip as skip:
        return Check(name, "skipped", str(skip), untried=skip.untried)
    except EngineError:
        raise
    except JobFailed as error:
        return Check(name, "failed", str(error), cause=error.cause, said=error.said)
    except CommandError as error:
        return Check(name, "failed", complaint(error), said=complaint(error))
    except failure as error:
        return Check(name, "failed", str(error))


def complaint(error: CommandError) -> str:
    """Return what a command wrote to its standard error, or else how it ended."""
    return encode(error.stderr or "").decode(errors="replace").strip() or str(error)
