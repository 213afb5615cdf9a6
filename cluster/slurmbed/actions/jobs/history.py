"""Ask Slurm about jobs, and remember the answers for when it has purged them."""

from collections.abc import Sequence
from dataclasses import replace

from slurmbed.base.errors import SlurmbedError
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm import Slurm
from slurmbed.live.slurm.records import Record


def all_records(slurm: Slurm) -> list[Record]:
    """Return every job, array task and het component since the last reset, in order."""
    live, first = slurm.patiently(slurm.jobs), slurm.first_job()
    held = {each.raw_id for each in live}
    purged = [each for each in slurm.completed() if each.job >= first and each.raw_id not in held]
    return sorted(live + purged, key=lambda each: each.key)


class History:
    """All parts of one job, as last seen."""

    def __init__(
        self, deployment: Deployment, job: int, owner: str, seen: Sequence[Record] = ()
    ) -> None:
        self.deployment, self.job, self.owner = deployment, job, owner
        self._parts = {each.key: each for each in seen}

    def read(self) -> list[Record]:
        return self.deployment.slurm.patiently(self.probe)

    def probe(self) -> list[Record]:
        """Ask once, and raise NoAnswer if no controller answers."""
        live = {each.key: each for each in self.deployment.slurm.job(self.job)}
        self._parts |= live
        gone = [each for key, each in self._parts.items() if key not in live and not each.ended]
        if gone or not self._parts:
            self._recall(gone, some_live=bool(live))
        return [self._parts[key] for key in sorted(self._parts)]

    def _recall(self, gone: list[Record], *, some_live: bool) -> None:
        logged = {
            each.key: each for each in self.deployment.slurm.completed() if each.job == self.job
        }
        if not self._parts:
            self._parts = logged
        for part in gone:
            if end := logged.get(part.key):
                self._parts[part.key] = replace(
                    end,
                    restarts=part.restarts,
                    batch_host=part.batch_host,
                    stdout=part.stdout,
                    stderr=part.stderr,
                )
            elif part.task is not None and part.state == "PENDING" and (some_live or logged):
                # A task that is cancelled before it has a record of its own leaves none.
                self._parts[part.key] = replace(part, state="CANCELLED", reason="")
            else:
                raise SlurmbedError(
                    f"Slurm has forgotten job {part.id} (see MinJobAge), and no completion log "
                    f"says how it ended; last seen: {part}"
                )
        if not self._parts:
            raise SlurmbedError(f"Slurm knows no job {self.job}")
