"""What a feed needs of its cluster: Slurm's tables, clues to purged jobs, and the trace."""

import json

from slurmbed.actions import trace
from slurmbed.feed import snapshots
from slurmbed.feed.diff import Clues
from slurmbed.feed.events import Event
from slurmbed.feed.snapshots import Snapshot
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Shared


class Poller:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._first_job = deployment.slurm.first_job()

    def snapshot(self) -> Snapshot:
        return snapshots.of(self._deployment.slurm.on(self._host()).tables(self._first_job))

    def clues(self) -> Clues:
        slurm = self._deployment.slurm.on(self._host())
        return Clues(slurm.min_job_age(), {each.id: each for each in slurm.completed()})

    def record(self, events: list[Event]) -> None:
        """Add events to the trace."""
        host = self._deployment.plan.resolve("controller")
        lines = "".join(json.dumps(_entry(event, host)) + "\n" for event in events)
        self._deployment.shell.run(self._host(), f"cat >>{Shared.TRACE}", input=lines.encode())

    def cluster_is_gone(self) -> bool:
        return self._deployment.containers.is_gone()

    def _host(self) -> str:
        """Where users ask from. A controller that is cut off would answer itself, with old news."""
        submit = self._deployment.plan.resolve("submit")
        return (
            submit
            if submit in self._deployment.containers.running()
            else self._deployment.shell.live_host()
        )


def _entry(event: Event, host: str) -> dict[str, object]:
    return {
        "v": trace.VERSION,
        "time": event.time,
        "kind": "feed",
        "host": host,
        "event": event.kind,
        "id": event.id,
        "inferred": event.inferred,
        "state": event.after and event.after.state,
    }
