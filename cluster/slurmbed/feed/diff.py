"""Turn one snapshot after another into events. Nothing here touches a cluster."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from slurmbed.feed import transitions
from slurmbed.feed.events import Event, Kind, Subject
from slurmbed.feed.snapshots import JobSnapshot, Snapshot
from slurmbed.feed.transitions import Transition
from slurmbed.live.slurm.records import Record

# slurmctld saves its state within seconds, so no crash brings back a job that left this long ago.
_REMEMBERED = 600

# A job's transition, and the job before and after it.
_Change = tuple[Transition, JobSnapshot | None, JobSnapshot | None]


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
    drafts: list[Event] = []
    for id in {**old.jobs, **jobs}:
        before, after = old.jobs.get(id), jobs.get(id)
        if before == after:
            continue
        changes: list[_Change] = []
        if before and not after:
            changes += _departure(before, old.time, new.time, _base(id) in arrays, clues)
            departed[id] = before, new.time
        elif before and after and _is_another(before, after):
            changes.append((Transition("lost", True), before, None))
            before = None
        if after and id in returned:
            changes.append((Transition("reverted"), None, after))
        elif after:
            found = transitions.between(before, after, memory.starts.get(id))
            changes += ((transition, before, after) for transition in found)
        drafts += _drafts(id, changes, new.time)

    drafts.sort(key=lambda draft: draft.time)
    drafts += _replacements("node", old.nodes, new.nodes)
    drafts += _replacements("partition", old.partitions, new.partitions)
    numbered = enumerate(drafts, memory.sequence + 1)
    events = [replace(draft, sequence=number, time=new.time) for number, draft in numbered]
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
    end, unheld = None, replace(job, held=False, reason="")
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
        end = replace(unheld, state=logged.state, nodes=logged.nodes, exit_code=status)
        if ran and job.state == "PENDING":
            if job.held:
                yield Transition("released", True), job, end
            yield Transition("started", True), job, end
    else:
        purged = struck_off
        end = replace(unheld, state="CANCELLED") if purged else None
    if end:
        yield transitions.ending(end, inferred=True), job, end
    yield Transition("purged" if purged else "lost", True), end or job, None


def _drafts(id: str, changes: list[_Change], time: float) -> list[Event]:
    """Return one job's events, unnumbered, each at the latest time that keeps their order."""
    drafts = []
    for transition, before, after in reversed(changes):
        time = min(time, transition.when or time)
        drafts.append(Event(0, time, transition.kind, id, transition.inferred, before, after))
    return drafts[::-1]


def _replacements(
    kind: Kind, old: Mapping[str, Subject], new: Mapping[str, Subject]
) -> Iterator[Event]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield Event(0, 0, kind, name, False, old.get(name), new.get(name))
