"""Tell from the answers to the trials which of a capture's jobs the change strands."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from slurmbed.model.site import ranges
from slurmbed.sites.rehearse.differences import Fate
from slurmbed.sites.rehearse.requests.captured.plan import JobKind, JobPlan, Trial
from slurmbed.sites.rehearse.requests.captured.readings import is_as_recorded
from slurmbed.sites.rehearse.requests.captured.rules import Rulebook
from slurmbed.sites.rehearse.stranded import JobState, StrandedJobs
from slurmbed.sites.workload.asked import TEXTS, Asked
from slurmbed.sites.workload.queue import JobInQueue

_RUNS, _LACKS_NODES, _STUCK = range(3)
# A job that waits for one of these runs in its turn.
_IN_TURN = ("BeginTime", "Reservation", "Priority")
# With one of these, a job's nodes are out of service, or reserved for others.
_FOR_NODES = ("Resources", "ReqNodeNotAvail", "Nodes", "Licenses")
_OF_TEXTS = tuple(f"--{option}=" for option in TEXTS)
_DEPENDENCY = re.compile(r"(after\w*):(\d+(?:_\d+)?)[^(]*\((unfulfilled)\)")


class Causes(NamedTuple):
    """Each returns the subjects of findings: for a trial, and for a removed node or partition."""

    of_trial: Callable[[Trial], tuple[str, ...]]
    of_removal: Callable[[str, str], tuple[str, ...]]


@dataclass
class JobFates:
    """`refused` counts by partition the jobs that the old side refuses for no rule that is known,
    so that their record must lack something. `examples` has one of each.

    The `unsent` are past the cap on requests.
    """

    stranded: list[StrandedJobs] = field(default_factory=list)
    unharmed: int = 0
    not_running: int = 0
    unsent: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)


class JobJudge:
    """`answers` has both sides' fates for each trial that was sent."""

    def __init__(
        self,
        books: tuple[Rulebook, Rulebook],
        answers: Mapping[Trial, tuple[Fate, Fate]],
        causes: Causes,
    ) -> None:
        self._books, self._answers, self._causes = books, answers, causes
        self._ranks = {trial: (_rank(old), _rank(new)) for trial, (old, new) in answers.items()}

    def fates(self, plan: JobPlan, queue: Sequence[JobInQueue]) -> JobFates:
        found = JobFates()
        ended = {job.id: row for job in queue if (row := self._ended(job))}
        found.stranded += ended.values()
        waiting = [kind for kind in plan.kinds if kind.waiting]
        own = JobFates([*found.stranded])
        self._judge_all(waiting, ended, own)
        found.stranded += _dependents(queue, own.stranded, ended)
        # Those that only follow another count once, as stranded.
        self._judge_all(waiting, {job for row in found.stranded for job in row.jobs}, found)
        self._judge_all([kind for kind in plan.kinds if not kind.waiting], (), found)
        return found

    def _judge_all(
        self, kinds: Sequence[JobKind], settled: Collection[str], found: JobFates
    ) -> None:
        for kind in kinds:
            if jobs := tuple(job for job in kind.jobs if job not in settled):
                self._judge(kind, jobs, found)

    def _ended(self, job: JobInQueue) -> StrandedJobs | None:
        """Return a job's row if Slurm ends it, as one of its partitions or nodes is gone."""
        old, new = (book.state for book in self._books)
        names = job.asked.partition.split(",")
        gone = {
            "partition": [
                name for name in names if name in old.partitions and name not in new.partitions
            ],
            "node": [
                node
                for node in ranges.expand(job.nodes)
                if node in old.nodes and node not in new.nodes
            ],
        }
        for kind, lost in gone.items():
            if lost:
                causes = {c for name in lost for c in self._causes.of_removal(kind, name)}
                fate = f"ended, as the {kind} {ranges.brief(lost)} is removed"
                return _row(job.asked, _state(job), (job.id,), fate, tuple(sorted(causes)))
        return None

    def _judge(self, kind: JobKind, jobs: tuple[str, ...], found: JobFates) -> None:
        if any(trial not in self._answers for ways in kind.trials for trial in ways):
            found.unsent += len(jobs)
            return
        lost, kept = [], False
        for reading, ways in zip(kind.readings, kind.trials, strict=True):
            was, trial = min((self._ranks[trial][0], trial) for trial in ways)
            # Slurm looks at no limit before a job's reservation has begun.
            if was == _STUCK or {fate.reason for fate in self._answers[trial]} == {"Reservation"}:
                continue
            if not reading.scripted or is_as_recorded(
                kind.asked, reading.scripted, self._answers[trial][0]
            ):
                if min(self._ranks[way][1] for way in ways) > was:
                    lost.append(trial)
                else:
                    kept = True
        first = kind.trials[0][0]
        old = self._answers[first][0]
        if lost:
            state: JobState = "pending" if kind.waiting else "past"
            fate, causes = str(self._answers[lost[0]][1]), self._causes.of_trial(lost[0])
            row = _row(kind.asked, state, jobs, fate, causes)
            sure = not kept and not (kind.waiting and self._takes_no_more(kind.asked))
            found.stranded.append(row if sure else replace(row, sure=False))
        elif kept:
            found.unharmed += len(jobs)
        elif old.outcome == "held" or first.old.barred:
            found.not_running += len(jobs)
        else:
            found.refused[kind.asked.partition] += len(jobs)
            found.examples.setdefault(kind.asked.partition, f"job {jobs[0]} is {old}")

    def _takes_no_more(self, asked: Asked) -> bool:
        """Say whether a limit allows no new job. It refuses a waiting job's copy, not the job."""
        rules = self._books[1].rules(asked.user, asked.account, asked.partition, asked.qos)
        return any(limit.of == "queued" and not limit.value for limit in rules.limits)


def _rank(fate: Fate) -> int:
    if fate.outcome == "accepted" or fate.reason in _IN_TURN:
        return _RUNS
    if fate.reason.startswith(_FOR_NODES):
        return _LACKS_NODES
    return _STUCK


def _row(
    asked: Asked, state: JobState, jobs: tuple[str, ...], fate: str, causes: tuple[str, ...]
) -> StrandedJobs:
    """Return a row for the report, without the job's name, comment and folder."""
    options = (option for option in asked.options if not option.startswith(_OF_TEXTS))
    return StrandedJobs(asked.user, state, jobs, " ".join([asked.command, *options]), fate, causes)


def _state(job: JobInQueue) -> JobState:
    return "running" if job.running else "pending"


def _dependents(
    queue: Sequence[JobInQueue], rows: Sequence[StrandedJobs], ended: Mapping[str, object]
) -> Iterator[StrandedJobs]:
    """Yield the other components of stranded het jobs, and the jobs that wait for stranded ones."""
    stranded = {job: row for row in rows if row.state != "past" for job in row.jobs}
    followers: dict[str, list[JobInQueue]] = {}
    for job in queue:
        for name in {job.het, *(match[2] for match in _DEPENDENCY.finditer(job.dependency))}:
            followers.setdefault(name, []).append(job)
    # By each id that a dependency can name: whether that job ends, or waits for ever.
    lost: dict[str, bool] = {}
    waiting = [job for job in queue if job.id in stranded]
    while waiting:
        job = waiting.pop()
        row, names = stranded[job.id], [*filter(None, [*job.ids, job.het])]
        lost |= {name: lost.get(name, True) and job.id in ended for name in names}
        for other in (other for name in names for other in followers.get(name, ())):
            is_part = bool(job.het) and other.het == job.het
            if other.id not in stranded and (is_part or _is_blocked(other, lost)):
                fate = f"stranded with {job.id}" if is_part else f"held, as it waits for {job.id}"
                own = _row(other.asked, _state(other), (other.id,), fate, row.causes)
                stranded[other.id] = replace(own, sure=row.sure)
                waiting.append(other)
                yield stranded[other.id]


def _is_blocked(job: JobInQueue, lost: Mapping[str, bool]) -> bool:
    """Say whether a job would wait for ever. One that Slurm ends meets most dependencies."""

    def blocks(item: str) -> bool:
        match = _DEPENDENCY.match(item)
        if not match or match[2] not in lost:
            return False
        return not lost[match[2]] or match[1] in ("afterok", "aftercorr")

    blocked = map(blocks, re.split(r"[,?]", job.dependency))
    return all(blocked) if "?" in job.dependency else any(blocked)
