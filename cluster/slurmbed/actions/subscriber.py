"""What a built-in subscriber of the notifier has received."""

from typing import Self

from slurmbed.actions.sampler import Notification, SampledJob, node_of, tabulate
from slurmbed.actions.trace import Trace
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.features.notifier import subscriber_ports
from slurmbed.model.spec.notifier import Notifier


class Subscriber:
    """Each method reads afresh, and covers the time since the last reset."""

    def __init__(
        self, deployment: Deployment, trace: Trace, host: str | None, port: int | None
    ) -> None:
        self._trace = trace
        self._stream = (deployment.plan.spec.notifier or Notifier()).stream
        self.host, self.port = _choose(deployment, host and deployment.plan.resolve(host), port)

    def __repr__(self) -> str:
        return f"<Subscriber {self.host}:{self.port}>"

    def events(self, job_id: int | None = None) -> list[Notification]:
        """Return the events of one job or of all, as parsed JSON, in the order they came."""
        wanted = ("received", self.host, self.port, self._stream)
        events = (
            entry["event"]
            for entry in self._trace.events()
            if tuple(map(entry.get, ("kind", "host", "port", "stream"))) == wanted
        )
        return [
            event
            for event in events
            if _is_job_event(event) and job_id in (None, event["data"]["job_id"])
        ]

    def workflows(self) -> dict[str | None, list[Notification]]:
        """Return the events by `workflow_id`. Those of no workflow are under None."""
        groups: dict[str | None, list[Notification]] = {}
        for event in self.events():
            groups.setdefault(event["data"].get("workflow_id"), []).append(event)
        return groups

    def jobs(self, job_id: int | None = None) -> list[SampledJob]:
        """Return slurm_sampler's table: a row for each job on each node."""
        return tabulate(self.events(job_id))

    def wait(self, job_id: int, timeout: float | None = 60) -> Self:
        """Wait for the job's `exit` from every node that has reported it. srun returns sooner."""

        def probe() -> NotYet | None:
            last = {node_of(event): event["event"] for event in self.events(job_id)}
            if set(last.values()) == {"exit"}:
                return None
            return NotYet(", ".join(f"{last[node]} from {node}" for node in last) or "no event")

        wait_for(f"job {job_id} to exit at {self.host}:{self.port}", probe, timeout)
        return self


def _choose(deployment: Deployment, host: str | None, port: int | None) -> tuple[str, int]:
    hosts = deployment.plan.hosts.values()
    known = [(plan.name, number) for plan in hosts for number in subscriber_ports(plan)]
    if not known:
        raise SlurmbedError('this cluster has no built-in subscriber; add features=["notifier"]')
    found = [pair for pair in known if host in (None, pair[0]) and port in (None, pair[1])]
    if len(found) != 1:
        listed = ", ".join(f"{name}:{number}" for name, number in found or known)
        problem = "several subscribers match" if found else "no subscriber matches"
        raise SlurmbedError(f"{problem}; give the host and port of one of {listed}")
    return found[0]


def _is_job_event(message: object) -> bool:
    """Any LDMS client in the cluster can publish to the same stream."""
    match message:
        case {"event": str(), "timestamp": int(), "context": str(), "data": {"job_id": int()}}:
            return True
    return False
