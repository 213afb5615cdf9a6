"""Tell a job that hangs because of the site from one that a busy machine held up."""

import time
from collections.abc import Callable
from dataclasses import replace

from slurmbed.api.cluster import Cluster
from slurmbed.base.errors import CommandError, SlurmbedError, WaitError
from slurmbed.base.waiting import NoAnswer
from slurmbed.engine.ssh import Disconnected
from slurmbed.sites.rehearse.checks import Check, JobFailed, complaint, run_check
from slurmbed.slurm_text.messages import Phrase

# Work in which the site has no part. A sound job takes about ten times as long.
_YARDSTICK = "seq 50 | xargs -n1 true"
_MARGIN = 60
# On any machine, a job may wait some seconds for a scheduler that has just started.
_LEAST_TIMEOUT = 5


class Stalls:
    """Runs checks on a cluster, each of whose waits has `timeout` seconds."""

    def __init__(self, cluster: Cluster, timeout: float) -> None:
        self._cluster, self._timeout = cluster, timeout
        self._site_hangs = False

    def check(self, name: str, action: Callable[[], str]) -> Check:
        """Run a check, and again if its time ran out. It fails only if the site is to blame."""
        first = attempt(name, action)
        if first.cause != "timeout" or self._site_hangs:
            return first
        ample = self.time_is_ample()
        if (second := attempt(name, action)).cause != "timeout":
            return second
        self._site_hangs = ample and self.time_is_ample()
        return first if self._site_hangs else too_slow(first, self._timeout)

    def time_is_ample(self) -> bool:
        """Say whether the machine is now quick enough for a sound job to end well in time."""
        if self._timeout < _LEAST_TIMEOUT:
            return False
        start = time.monotonic()
        self._cluster.run(_YARDSTICK, on="controller", user="root")
        return (time.monotonic() - start) * _MARGIN < self._timeout


def attempt(name: str, action: Callable[[], str], failure: type[Exception] = WaitError) -> Check:
    """As `run_check`, with the cause `timeout` for any wait that ran out.

    A lost connection is no answer of the site's, and is raised.
    """
    lost = None

    def watched() -> str:
        nonlocal lost
        try:
            return action()
        except Disconnected as error:
            lost = error
            raise
        except SlurmbedError as error:
            silent = isinstance(error, CommandError) and Phrase.NO_ANSWER.search(complaint(error))
            if silent or isinstance(error, TimeoutError | NoAnswer):
                raise JobFailed(str(error), "timeout", "") from None
            raise

    check = run_check(name, watched, failure)
    if lost:
        raise lost
    return check


def too_slow(check: Check, timeout: float) -> Check:
    """Return a check whose time ran out twice as slurmbed's own failure."""
    why = f"{timeout:g} s were twice too short on this machine. Raise --timeout"
    detail = f"{why}. At first: {check.detail}"
    return replace(check, outcome="skipped", detail=detail, doubt="failure", subject=check.name)
