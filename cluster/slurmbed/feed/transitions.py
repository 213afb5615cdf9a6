"""What must have happened to one job, for it to look as it does now."""

from collections.abc import Iterator
from typing import NamedTuple

from slurmbed.feed.events import Kind
from slurmbed.feed.snapshots import JobSnapshot

_EDITABLE = ("name", "partition", "comment", "time_limit", "state")


class Transition(NamedTuple):
    """`when` is Slurm's time for it, if it keeps one."""

    kind: Kind
    inferred: bool = False
    when: int | None = None


def between(old: JobSnapshot | None, new: JobSnapshot, last_start: int | None) -> list[Transition]:
    """`last_start` is the start time of the latest run that has been reported."""
    if old is None:
        first = Transition("submitted", new.state != "PENDING", new.submit_time)
        return [first, *_forward(JobSnapshot(new.id), new, None)]
    if (new.restarts, _progress(new)) < (old.restarts, _progress(old)):
        return [Transition("reverted")]
    if found := list(_forward(old, new, last_start)):
        return found
    edited = any(getattr(old, name) != getattr(new, name) for name in _EDITABLE)
    resized = new.state == "RUNNING" and (old.nodes, old.cpus) != (new.nodes, new.cpus)
    return [Transition("updated")] if edited or resized else []


def ending(job: JobSnapshot, *, inferred: bool = False) -> Transition:
    kind: Kind = "cancelled" if job.state == "CANCELLED" else "finished"
    return Transition(kind, inferred, job.end_time)


def _progress(job: JobSnapshot) -> int:
    return 2 if job.ended else 0 if job.state == "PENDING" else 1


def _forward(old: JobSnapshot, new: JobSnapshot, last_start: int | None) -> Iterator[Transition]:
    for count in range(old.restarts + 1, new.restarts + 1):
        yield Transition("requeued", count < new.restarts or new.state != "PENDING")
    if new.restarts > old.restarts:
        old = JobSnapshot(new.id)

    if new.state == "PENDING":
        if new.held != old.held:
            yield Transition("held" if new.held else "released")
        return
    # A job that is cancelled while its requeue completes still shows the run before.
    if old.state == "PENDING" and (not new.ended or new.start_time not in (None, last_start)):
        if old.held:
            yield Transition("released", True, new.start_time)
        yield Transition("started", new.state != "RUNNING", new.start_time)
    if not new.ended:
        yield from _suspensions(old, new)
    elif not old.ended:
        yield ending(new)


def _suspensions(old: JobSnapshot, new: JobSnapshot) -> Iterator[Transition]:
    was, now = old.state == "SUSPENDED", new.state == "SUSPENDED"
    # Slurm stamps suspend_time at a resume too.
    if was == now and old.suspend_time == new.suspend_time:
        return
    if was == now:
        yield Transition("resumed" if now else "suspended", True, new.suspend_time)
    yield Transition("suspended" if now else "resumed", False, new.suspend_time)
