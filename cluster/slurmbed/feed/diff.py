"""Turn one snapshot after another into events. Nothing here touches a cluster."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from slurmbed.feed import transitions
from slurmbed.feed.events import Event, Kind, Subject
from slurmbed.feed.snapshots import JobSnapshot, Snapshot
from slurmbed.feed.transitions import Transition
from slurmbed.live.slurm.records import Record

# slurmctld saves its state within seconds, so no crash brings back a job that left this long ago.
_REMEMBERED = 600


@dataclass(frozen=True)
class Memory:
    """All that the next diff needs of the past."""

    snapshot: Snapshot | None = None
    sequence: int = 0
    # The start time of each job's latest run.
    starts: Mapping[str, int] = field(default_factory=dict)
    # The jobs that left, and when.
    departed: Mapping[str, tuple[JobSnapshot, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Clues:
    """What explains a job's absence: MinJobAge, and the completion log's last word on each job."""

    min_job_age: int = 300
    completions: Mapping[str, Record] = field(default_factory=dict)


class _Change(NamedTuple):
    transition: Transition
    before: JobSnapshot | None
    after: JobSnapshot | None


def advance(memory: Memory, polled: Snapshot, clues: Clues) -> tuple[Memory, list[Event]]:
    """Return what happened since the last snapshot. The first one gives each job's past."""
    old = memory.snapshot or replace(polled, jobs={})
    returned = {
        id: gone
        for id, (gone, _) in memory.departed.items()
        if id in polled.jobs and not _is_another(gone, polled.jobs[id])
    }
    # A controller that falls back on older state holds purged jobs again, until its next purge.
    jobs = {
        id: job
        for id, job in polled.jobs.items()
        if not (id in returned and job.ended) and not _is_empty_array(job)
    }
    new = replace(polled, jobs=jobs)

    departed = {
        id: entry
        for id, entry in memory.departed.items()
        if id not in jobs and (id in returned or new.time - entry[1] < _REMEMBERED)
    }
    arrays = {_base(id) for id in polled.jobs}
    timed: list[tuple[float, str, _Change]] = []
    for id in {**old.jobs, **jobs}:
        before, after = old.jobs.get(id), jobs.get(id)
        if before == after:
            continue
        changes: list[_Change] = []
        if before and not after:
            changes += _departure(before, old.time, new.time, _base(id) in arrays, clues)
            departed[id] = before, new.time
        elif before and after and _is_another(before, after):
            changes.append(_Change(Transition("lost", True), before, None))
            before = None
        if after and id in returned:
            changes.append(_Change(Transition("reverted"), None, after))
        elif after:
            found = transitions.between(before, after, memory.starts.get(id))
            changes += (_Change(each, before, after) for each in found)
        timed += ((when, id, each) for when, each in _timed(changes, new.time))

    timed.sort(key=lambda entry: entry[0])
    rows: list[tuple[Kind, str, bool, Subject | None, Subject | None]] = [
        *((step.kind, id, step.inferred, before, after) for _, id, (step, before, after) in timed),
        *_replacements("node", old.nodes, new.nodes),
        *_replacements("partition", old.partitions, new.partitions),
    ]
    events = [Event(number, new.time, *row) for number, row in enumerate(rows, memory.sequence + 1)]
    starts = {
        id: start for id, job in jobs.items() if (start := job.start_time or memory.starts.get(id))
    }
    return Memory(new, memory.sequence + len(events), starts, departed), events


def _base(id: str) -> str:
    return re.split(r"[_+]", id)[0]


def _is_empty_array(job: JobSnapshot) -> bool:
    """Whether this is the record that is left when all its tasks were cancelled by index."""
    return job.raw_id is None and "_" not in job.id


def _is_another(old: JobSnapshot, new: JobSnapshot) -> bool:
    """Whether a controller that forgot a job has given out its id again."""
    return new.submit_time > old.submit_time and new.restarts == 0


def _departure(
    job: JobSnapshot, seen: float, now: float, array_remains: bool, clues: Clues
) -> Iterator[_Change]:
    """Why a job is no longer there. Slurm purges none before MinJobAge has passed."""
    end = None
    # Slurm counts in whole seconds, and a poll takes a moment.
    old_enough = 0 < clues.min_job_age <= now - (job.end_time or seen) + 1
    logged = clues.completions.get(job.id)
    # Cancelling a task that has no record of its own only strikes it off the array's list.
    struck_off = job.raw_id is None and array_remains
    if job.ended:
        purged = old_enough or struck_off
    elif old_enough and logged:
        purged, ran = True, bool(logged.nodes)
        status = logged.status if ran else None
        end = replace(job, state=logged.state, nodes=logged.nodes, exit_code=status)
        if ran and job.state == "PENDING":
            if job.held:
                yield _Change(Transition("released", True), job, _unheld(end))
            yield _Change(Transition("started", True), job, _unheld(end))
    else:
        purged = struck_off
        end = replace(job, state="CANCELLED") if purged else None
    if end:
        yield _Change(transitions.ending(end, inferred=True), job, _unheld(end))
        job = _unheld(end)
    yield _Change(Transition("purged" if purged else "lost", True), job, None)


def _unheld(job: JobSnapshot) -> JobSnapshot:
    return replace(job, held=False, reason="")


def _timed(changes: list[_Change], now: float) -> list[tuple[float, _Change]]:
    """Give each of one job's changes the latest time it can have had, keeping their order."""
    timed = []
    for change in reversed(changes):
        now = min(now, change.transition.when or now)
        timed.append((now, change))
    return timed[::-1]


def _replacements(
    kind: Kind, old: Mapping[str, Subject], new: Mapping[str, Subject]
) -> Iterator[tuple[Kind, str, bool, Subject | None, Subject | None]]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield kind, name, False, old.get(name), new.get(name)
