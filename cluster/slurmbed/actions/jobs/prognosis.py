"""Decide where a job stands, and whether it can still get where it is awaited."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from slurmbed.actions.censoring import censor_of
from slurmbed.actions.jobs.output import Output
from slurmbed.base.errors import SlurmbedError, SpecError, WaitError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import Record
from slurmbed.slurm_text.states import ACTIVE, FINAL, FLAGS

T = TypeVar("T")

# A job's reason outlasts the limit that caused it until the scheduler's next pass.
_SCHEDULER_PASS = 3.0


def check_state(state: str) -> str:
    if (name := str(state).upper()) not in (states := (*ACTIVE, *FINAL, *FLAGS)):
        raise SpecError(unknown("job state", name, states))
    return name


def representative(records: Sequence[Record]) -> Record:
    """Return the part that speaks for a whole job: the most active, else the first to go wrong."""

    def rank(record: Record) -> tuple[int, bool, bool]:
        activity = ACTIVE.index(record.state) if record.state in ACTIVE else len(ACTIVE)
        return activity, record.ended, record.state == "COMPLETED"

    return min(records, key=rank)


def reached(records: Sequence[Record], state: str | None) -> bool:
    """Say whether a job is in a state; None stands for any end."""
    if state in FLAGS:
        return any(state in record.flags for record in records)
    speaker = representative(records)
    if state in ACTIVE:
        return speaker.state == state
    return speaker.ended and state in (None, speaker.state)


def summary(records: Sequence[Record]) -> str:
    """Describe a job in a line, its most telling parts first."""
    ordered = sorted(records, key=lambda record: record.state == "COMPLETED")
    more = f"; and {len(records) - 5} more" if len(records) > 5 else ""
    return "; ".join(map(str, ordered[:5])) + more


class Prognosis:
    """One wait for a job to reach a `goal`, such as "end"."""

    def __init__(self, deployment: Deployment, job: str, goal: str) -> None:
        self._deployment = deployment
        self._awaited, self._seen = f"{job} to {goal}", list[Record]()
        self._verdict = f"{job} will never {goal}"
        self._over_limit_since: float | None = None

    def wait(self, probe: Callable[[], T | NotYet], timeout: float | None) -> T:
        """As `wait_for`, with a probe that calls `judge`."""
        try:
            return wait_for(self._awaited, probe, timeout)
        except WaitError as error:
            error.jobs = self._seen
            raise

    def judge(self, records: Sequence[Record]) -> NotYet:
        """Return what is seen of a job that is not there yet, or raise if it never will be."""
        self._seen = list(records)
        left = [record for record in records if not record.ended]
        if not left:
            raise WaitError(f"{self._verdict}: {summary(records)}{self._last_output(records)}")
        if all(record.abandoned for record in left):
            raise WaitError(f"{self._verdict}: {summary(left)}")
        if not all(record.abandoned or record.over_limit for record in left):
            self._over_limit_since = None
        elif self._over_limit_since is None:
            self._over_limit_since = time.monotonic()
        elif time.monotonic() - self._over_limit_since > _SCHEDULER_PASS:
            raise WaitError(f"{self._verdict} under the present limits: {summary(left)}")
        return NotYet(summary(left))

    def _last_output(self, records: Sequence[Record]) -> str:
        said = last_words(self._deployment, representative(records), errors=True, count=10)
        return f"\nIts output ends:\n{censor_of(self._deployment).text(said)}" if said else ""


def last_words(deployment: Deployment, record: Record, *, errors: bool, count: int) -> str:
    """Return the end of a job's output for a message, or else why there is none."""
    try:
        lines = Output(deployment).read([record], errors=errors)[-50_000:].splitlines()[-count:]
    except SlurmbedError as error:
        return f"({error})"
    return "\n".join(line[:500] for line in lines)
