"""Batch jobs."""

from typing import Any

from slurmbed.command import decode, encode
from slurmbed.deployment import Deployment
from slurmbed.waiting import NotYet, wait_for

_ENDED = {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"}


class Job:
    def __init__(self, deployment: Deployment, job_id: int) -> None:
        self._deployment = deployment
        self.id = job_id

    def _records(self) -> list[dict[str, Any]]:
        return list(self._deployment.query("scontrol", "show", "job", str(self.id))["jobs"])

    @property
    def state(self) -> str:
        return str(self._records()[0]["job_state"][0])

    @property
    def output(self) -> str:
        return decode(self._deployment.read_shared(self._records()[0]["stdout_expanded"]))

    def wait(self, timeout: float | None = 60) -> "Job":
        """Wait until every array task and het component has ended."""

        def probe() -> Job | NotYet:
            states = {state for each in self._records() for state in each["job_state"]}
            return self if states <= _ENDED else NotYet(", ".join(sorted(states)))

        return wait_for(f"job {self.id} to end", probe, timeout)


def sbatch(
    deployment: Deployment, script: str, options: tuple[str, ...], on: str, user: str
) -> Job:
    done = deployment.run(on, ["sbatch", "--parsable", *options], user=user, input=encode(script))
    return Job(deployment, int(done.stdout.split(b";")[0]))
