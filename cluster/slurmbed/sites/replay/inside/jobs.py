"""What has become of each job so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from slurmbed.sites.replay.inside.calls import PlannedJob
from slurmbed.sites.replay.inside.events import Start

_REMOVED = "Slurm took it out of the queue, as it can never run"


class EndedRun(NamedTuple):
    """The fields of a Run."""

    start: int
    end: int
    cpus: int
    suspended: int
    eligible: int | None
    nodes: str


@dataclass(slots=True, eq=False)
class Job:
    """`id` is Slurm's. A het job's first component is the `leader`, and ends the others.

    Its present run is to last for `length` seconds, if that is known. It has `ended` at a time
    once it is sure never to run again. Each of its `watchers` is called when a run ends.
    """

    planned: PlannedJob
    id: str = ""
    leader: "Job | None" = None
    fate: str = "never started"
    runs: list[EndedRun] = field(default_factory=list)
    reason: str = _REMOVED
    names: Sequence[str] = ("", "", "")
    eligible: int | None = None
    live: Start | None = None
    started: int = 0
    length: int | None = None
    told: bool = False
    ended: int | None = None
    watchers: tuple[Callable[[], None], ...] = ()


def outcomes(call: Sequence[Job]) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield the recorded id of each of a call's jobs, with the fields of its Outcome.

    A het job's components have waited together, though Slurm makes one eligible anew when it takes
    back its start.
    """
    together = [run for job in call for run in job.runs] if call[-1].leader else []
    since = {run.start: run.eligible for run in sorted(together, key=lambda r: -(r.eligible or 0))}
    for job in call:
        runs = [run._replace(eligible=since.get(run.start, run.eligible)) for run in job.runs]
        yield job.planned.name, (job.fate, runs, job.reason, *job.names, job.eligible)
