"""Ask Slurm about jobs, and remember the answers for when it has purged them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from slurmbed.base.errors import SlurmbedError
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm import Slurm
from slurmbed.live.slurm.records import Record


def all_records(slurm: Slurm) -> list[Record]:
    """Return every job, array task and het component since the last reset, in order."""
    live, first = slurm.patiently(slurm.brief_jobs), slurm.first_job()
    held = {part.raw_id for part in live}
    purged = [part for part in slurm.completed() if part.job >= first and part.raw_id not in held]
    return sorted(live + purged, key=lambda part: part.key)


class History:
    """All parts of one job, as last seen."""

    def __init__(
        self, deployment: Deployment, job: int, owner: str, seen: Sequence[Record] = ()
    ) -> None:
        self.deployment, self.job, self.owner = deployment, job, owner
        self._parts = {part.key: part for part in seen}

    def probe(self, task: int | None = None, *, detail: bool | None = None) -> list[Record]:
        """Ask once about one task or all parts, and raise NoAnswer if no controller answers.

        Without `detail` there is no `info`, and no second flag. By default an array has none.
        """
        if detail is None:
            detail = any(part.task is None for part in islice(self._parts.values(), 1))
        slurm, key = self.deployment.slurm, (self.job, task or 0, 0)
        ask = slurm.job if detail else slurm.brief_job
        if task is not None:
            known = self._parts[key]
            self._note(live := ask(self.job, known))
            if live or known.ended:
                return [self._parts[key]]
            return [part for part in self.probe(detail=detail) if part.task == task]
        held = self._note(ask(self.job))
        gone = [part for key, part in self._parts.items() if key not in held and not part.ended]
        if gone or not self._parts:
            self._recall(gone, some_live=bool(held))
        return [self._parts[key] for key in sorted(self._parts)]

    def _note(self, live: Sequence[Record]) -> dict[tuple[int, int, int], Record]:
        found = {part.key: part for part in live}
        for key, part in found.items():
            if (old := self._parts.get(key)) is None:
                continue
            if part.files is None:
                found[key] = part.with_files_of(old)
            elif old.info and not part.info and old.state == part.state:
                found[key] = replace(part, info=old.info)
        self._parts |= found
        return found

    def _recall(self, gone: list[Record], *, some_live: bool) -> None:
        logged = {
            part.key: part for part in self.deployment.slurm.completed() if part.job == self.job
        }
        if not self._parts:
            self._parts = logged
        for part in gone:
            if end := logged.get(part.key):
                end = replace(end, restarts=part.restarts, batch_host=part.batch_host)
                self._parts[part.key] = end.with_files_of(part)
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
