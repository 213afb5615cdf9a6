"""Decide, while a wait goes on, whether a job can still get where it is awaited."""

import time
from collections.abc import Sequence

from slurmbed.actions.jobs import output
from slurmbed.actions.jobs.records import ACTIVE, FINAL, FLAGS, Record, representative, summary
from slurmbed.base.errors import SpecError, WaitError, unknown
from slurmbed.base.waiting import NotYet
from slurmbed.live.deployment import Deployment

# A job's reason outlasts the limit that caused it until the scheduler's next pass.
_SCHEDULER_PASS = 3.0


def check_state(state: str) -> str:
    if (name := str(state).upper()) not in (states := (*ACTIVE, *FINAL, *FLAGS)):
        raise SpecError(unknown("job state", name, states))
    return name


class Outlook:
    def __init__(self, deployment: Deployment, job: str, goal: str) -> None:
        self._deployment = deployment
        self._verdict = f"{job} will never {goal}"
        self._over_limit_since: float | None = None

    def judge(self, records: Sequence[Record]) -> NotYet:
        """Return what is seen of a job that is not there yet, or raise if it never will be."""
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
        speaker = representative(records)
        if speaker.stdout is None:
            return ""
        lines = output.read(self._deployment, [speaker], errors=True).splitlines()[-10:]
        return "\nIts output ends:\n" + "\n".join(line[:500] for line in lines) if lines else ""
