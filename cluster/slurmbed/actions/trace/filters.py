"""Choose events by job, host, kind and hook."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from slurmbed.actions.trace.timeline import Event
from slurmbed.base.errors import SpecError, unknown

KINDS = (
    "call",
    "log",
    "fault",
    "heal",
    "repair",
    "stage",
    "publish",
    "add-node",
    "remove-node",
    "power",
    "upgrade",
    "feed",
    "received",
)
CLIENTS = ("srun", "salloc", "sbatch", "scrun")
# Such a process serves one job, though not all of its events carry the id.
_ONE_JOB = (*CLIENTS, "slurmstepd")


class Identified(Protocol):
    """A `Job` or a `Step`."""

    @property
    def id(self) -> int | str: ...


Jobs = Identified | int | str | Iterable[Identified | int | str] | None
Names = str | Iterable[str] | None


class Filter:
    """An event must match each filter that is given, in any one of its values."""

    def __init__(
        self, job: Jobs = None, host: Names = None, kind: Names = None, hook: Names = None
    ) -> None:
        self.jobs = [*map(_job_id, listed(job))]
        self._fields = {"host": listed(host), "kind": listed(kind), "hook": listed(hook)}
        self._processes: set[str] = set()
        for name in self._fields["kind"]:
            if name not in KINDS:
                raise SpecError(unknown("kind of event", str(name), KINDS))

    def select(self, events: Sequence[Event]) -> list[Event]:
        """Return the events that match. Call it again with later ones, to follow a trace."""
        chosen = list(events)
        if self.jobs:
            self._processes |= {
                _process(event)
                for event in events
                if event.get("program") in _ONE_JOB and self.has_job(event.get("id"))
            }
            chosen = [event for event in chosen if self._of_job(event)]
        for name, values in self._fields.items():
            if values:
                chosen = [event for event in chosen if event.get(name) in values]
        return chosen

    def has_job(self, id: object) -> bool:
        """Say whether an id is one of the jobs, or names a task, component or step of one."""
        starts = tuple(job + mark for job in self.jobs for mark in "_+.")
        return str(id) in self.jobs or str(id).startswith(starts)

    def has_host(self, host: str) -> bool:
        return host in (self._fields["host"] or [host])

    def _of_job(self, event: Event) -> bool:
        if event.get("id") is None:
            return _process(event) in self._processes
        return self.has_job(event["id"])


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str):
        return value.split(",")
    return list(value) if isinstance(value, Iterable) and not hasattr(value, "id") else [value]


def _job_id(job: Any) -> str:
    text = str(getattr(job, "id", job))
    if not re.fullmatch(r"\d+([_+]\d+)?(\.\w+(\+\d+)?)?", text):
        raise SpecError(f"{text!r} is not the id of a job or a step, such as 7, 7_2 or 7.batch")
    return text


def _process(event: Event) -> str:
    return f"{event['host']} {event.get('program')} {event.get('pid')}"
