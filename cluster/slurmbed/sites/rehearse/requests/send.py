"""Start a controller for each side, have the requests sent, and say whose fault a failure is."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Doubt, Finding
from slurmbed.sites.controller.container import StepFailed, lone_controller
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.rehearse.requests import changes, lua
from slurmbed.sites.rehearse.requests.exchange import Exchange, RequestResults
from slurmbed.sites.rehearse.requests.expectations import Expectations
from slurmbed.sites.rehearse.requests.target import Target

_NOT_COMPARED = "the two sides were not compared by their requests"
_OF_CHANGE = "what the change does to requests"
_AGAIN = "Run the rehearsal again. If this repeats, see whether the machine is short of memory."


@dataclass(frozen=True)
class _Breakdown:
    """Why a side's controller could not go on. Unless it is `of_site`, it is slurmbed's failure."""

    side: SiteUnderTest
    why: str
    of_site: bool


def send_requests(
    new: SiteUnderTest, old: SiteUnderTest | None, expected: Expectations | None
) -> RequestResults:
    """Send the requests to each side that starts, and compare the sides.

    If the new side makes its controller crash or hang, that is an error. If the old side does, the
    new side is tried alone. Any other failure that repeats is slurmbed's, and so a doubt.
    """
    result = RequestResults()
    if old and old.starts and new.starts:
        both, broken = _with_retry([old, new], expected)
        if not broken or broken.side is new:
            return _with_files(_with_breakdown(both, broken), old, new)
        result = _alone(new, expected)
        result.of_scripts[old], result.changes = both.of_scripts[old], both.changes
        _not_compared(result, old, new, broken.why, "untried" if broken.of_site else "failure")
    elif new.starts:
        result = _alone(new, expected)
        if old:
            _not_compared(result, old, new, "Slurm does not start", "untried")
    elif old:
        result.miss(f"{_NOT_COMPARED}: Slurm does not start", _OF_CHANGE)
    return _with_files(result, old, new) if old else result


def _alone(side: SiteUnderTest, expected: Expectations | None) -> RequestResults:
    if not (expected or side.policies):
        return RequestResults()
    return _with_breakdown(*_with_retry([side], expected))


def _not_compared(
    result: RequestResults, old: SiteUnderTest, new: SiteUnderTest, why: str, doubt: Doubt
) -> None:
    result.miss(f"{_NOT_COMPARED}: {why}", _OF_CHANGE)
    message = f"{_NOT_COMPARED}: {why} (with the old side, {old.run_options.site.path})"
    fix = _AGAIN if doubt == "failure" else "Compare with a configuration that works."
    result.doubt(f"{_NOT_COMPARED} [{changes.digest(old, new)}]", message, fix, doubt)


def _with_breakdown(result: RequestResults, broken: _Breakdown | None) -> RequestResults:
    if broken and broken.of_site:
        message = f"the site makes Slurm crash or hang over a request: {broken.why}"
        fix = "Correct the script or the setting that the request meets."
        result.findings.append(Finding("error", MAIN, None, message, fix, "dies"))
    elif broken:
        subject = "slurmbed could not send its requests"
        result.doubt(subject, f"{subject}: {broken.why}", _AGAIN, "failure")
    return result


def _with_retry(
    sides: Sequence[SiteUnderTest], expected: Expectations | None
) -> tuple[RequestResults, _Breakdown | None]:
    """Run the sides, and once more in new containers if one fails: a busy machine can do that."""
    result, broken = _run(sides, expected)
    return _run(sides, expected) if broken else (result, None)


def _run(
    sides: Sequence[SiteUnderTest], expected: Expectations | None
) -> tuple[RequestResults, _Breakdown | None]:
    """Return what the sides show, as far as their controllers get."""
    result, broken = RequestResults(), None
    with contextlib.ExitStack() as stack:
        targets = [
            Target(side, stack.enter_context(lone_controller(side.spec, side.run_options.engine)))
            for side in sides
        ]
        try:
            Exchange(targets, expected, result).run()
        except StepFailed as error:
            side = next(target.side for target in targets if target.lone is error.controller)
            broken = _Breakdown(side, str(error), error.of_site)
    result.requests = len(targets[-1].answers)
    for side, target in zip(sides, targets, strict=True):
        found = result.of_scripts.setdefault(side, [])
        for script in side.policies[:1]:
            found += lua.errors(side.running.folder, target.of_jobs | target.answers, script)
    return result, broken


def _with_files(result: RequestResults, old: SiteUnderTest, new: SiteUnderTest) -> RequestResults:
    files = changes.of_files(old, new, main=result.changes is None)
    result.changes = [*(result.changes or ()), *files]
    return result
