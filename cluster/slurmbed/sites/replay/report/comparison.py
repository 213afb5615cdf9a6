"""Take the figures of each group of jobs, on each side."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slurmbed.sites.replay.figures import COUNTS, GROUPINGS, NAMES, SIZES, Figures, size, summary
from slurmbed.sites.replay.records import Outcome, Run, Schedule
from slurmbed.sites.replay.report.results import Group, Result
from slurmbed.sites.workload.records import RecordedJob

# A group's `by` and `name`.
Key = tuple[str, str]
ALL: Key = ("", "")
_NAMELESS = "(none)"
# A shorter job counts as this long, or a job of one second would outweigh all others.
SHORTEST = 10
UNSTARTED = ("refused", "never started")
# Two-sided, at 95%, for one to five controls. More get the last, which errs towards noise.
_STUDENT = (12.71, 4.30, 3.18, 2.78, 2.57)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The record or one replay. `results` are in the order of the workload's jobs."""

    results: list[Result]
    # It tells how many CPUs there are. For the record, a replay's stands in.
    schedule: Schedule


class Comparison:
    """The sides of a replay, and the groups that its jobs fall into.

    A job is in the same groups on every side, so that their waits are of the same jobs. Its CPUs
    count where it ran on that side, or a partition could be more than full.
    """

    def __init__(
        self,
        jobs: Sequence[RecordedJob],
        new: Schedule,
        old: Schedule | None,
        controls: Sequence[Schedule],
    ) -> None:
        self.jobs = jobs
        self.new = _replayed(jobs, new)
        self.old = _replayed(jobs, old) if old else None
        known = any(job.start is not None for job in jobs)
        self.recorded = Outcomes([*map(_recorded, jobs)], old or new) if known else None
        named = {"recorded": self.recorded, "old": self.old, "new": self.new}
        self.sides = {name: side for name, side in named.items() if side}
        self._controls = [_replayed(jobs, control) for control in controls]
        # A new side with slower timers must not excuse its own delays.
        self._interval = (old or new).site.interval

        # After the last arrival the queue only drains, which no site's does.
        first, last = min(job.eligible for job in jobs), max(job.eligible for job in jobs)
        self.window = first, max(last, first + max(job.duration for job in jobs), first + 1)

        self._keys = [self._keys_of(at) for at in range(len(jobs))]
        self.members: dict[Key, list[int]] = defaultdict(list)
        for at, keys in enumerate(self._keys):
            for key in keys:
                self.members[key].append(at)
        every = [*self.sides.values(), *self._controls]
        self._busy = {side: self._cpu_seconds(side) for side in every}

    def groups(self) -> Iterator[Group]:
        """All jobs first. Sizes are in their order, and other groups from the largest down."""
        keys = {key for busy in self._busy.values() for key in busy} | set(self.members)

        def place(key: Key) -> tuple[int, int, str]:
            by, name = key
            rank = list(SIZES).index(name) if by == "size" else -len(self.members.get(key, ()))
            return ("", *GROUPINGS).index(by), rank, name

        return map(self._group, sorted(keys, key=place))

    def _group(self, key: Key) -> Group:
        members = self.members.get(key, [])
        new, old = self.new.results, (self.old or self.new).results
        compared = [at for at in members if new[at].wait is not None and old[at].wait is not None]

        def figures(side: Outcomes) -> Figures:
            return self._figures(side, key, members, compared)

        before = figures(self.old) if self.old else None
        bounds = None
        if self.old and before and self._controls:
            draws = [before, *map(figures, self._controls)]
            floors = self._floors(self.old, before, compared)
            bounds = {
                name: noise_bound([draw[name] for draw in draws], floors.get(name) or 0)
                for name in NAMES
            }
        recorded = figures(self.recorded) if self.recorded else None
        return Group(*key, len(members), len(compared), figures(self.new), before, recorded, bounds)

    def _figures(
        self, side: Outcomes, key: Key, members: list[int], compared: list[int]
    ) -> Figures:
        results, schedule = [side.results[at] for at in compared], side.schedule
        cpus = schedule.partition_cpus.get(key[1]) if key[0] == "partition" else schedule.site.cpus
        seconds = self.window[1] - self.window[0]
        figures = {
            **summary("wait", [job.wait for job in results if job.wait is not None]),
            **summary("slowdown", [job.slowdown for job in results if job.slowdown]),
            "utilisation": self._busy[side].get(key, 0) / (cpus * seconds) if cpus else None,
        }
        if side is self.recorded:
            return figures | dict.fromkeys(COUNTS)
        fates = Counter(_fate(side.results[at]) for at in members)
        return figures | {name: fates[name.replace("_", " ")] for name in COUNTS}

    def _floors(self, old: Outcomes, before: Figures, compared: list[int]) -> Figures:
        """Return how far each figure would move if every job started one interval later."""
        last_runs = ((old.results[at].history[-1], self.jobs[at]) for at in compared)
        later = [(run.end + self._interval - job.eligible) / _length(run) for run, job in last_runs]
        floors: Figures = {name: self._interval for name in NAMES if name.startswith("wait")}
        for name, value in summary("slowdown", later).items():
            floors[name] = (value or 0) - (before[name] or 0)
        share = self._interval / (self.window[1] - self.window[0])
        return floors | {"utilisation": share}

    def _keys_of(self, at: int) -> tuple[Key, ...]:
        job = self.jobs[at]
        sources = (job, (self.old or self.new).results[at], self.new.results[at])
        names = (
            _key(by, next(filter(None, (getattr(source, by) for source in sources)), _NAMELESS))
            for by in ("partition", "qos", "account")
        )
        return (*names, ALL, ("size", size(job.cpus)), ("user", job.user))

    def _cpu_seconds(self, side: Outcomes) -> dict[Key, float]:
        first, last = self.window
        busy: dict[Key, float] = defaultdict(float)
        for result, keys in zip(side.results, self._keys, strict=True):
            if not (runs := result.history):
                continue
            used = sum(
                cpus_held(run) * max(min(run.end, last) - max(run.start, first), 0) for run in runs
            )
            given = {"partition": result.partition, "qos": result.qos, "account": result.account}
            for by, name in keys:
                busy[_key(by, given[by]) if given.get(by) else (by, name)] += used
        return busy


def noise_bound(draws: Sequence[float | None], floor: float) -> float | None:
    """Return the largest change that is noise, from the old side's figure and its controls'.

    Those differ only in when the controller's timers fire. If a change does nothing, the new side
    is one more draw from the same lot, and its difference from the old side has the square root of
    two times their deviation. Student's t makes up for how poorly so few draws tell that.
    """
    known = [draw for draw in draws if draw is not None]
    if len(known) < 2:
        return None
    student = _STUDENT[min(len(known) - 1, len(_STUDENT)) - 1]
    return max(student * math.sqrt(2) * statistics.stdev(known), floor)


def _replayed(jobs: Sequence[RecordedJob], schedule: Schedule) -> Outcomes:
    return Outcomes([_result(job, schedule.outcomes[job.id]) for job in jobs], schedule)


def _recorded(job: RecordedJob) -> Result:
    runs: tuple[Run, ...] = ()
    if job.start is not None:
        runs = (Run(job.start, job.start + job.duration + job.suspended, job.cpus, job.suspended),)
    outcome = Outcome("completed", runs, "", job.partition, job.qos, job.account)
    return _result(job, outcome, job.ran_before)


def _length(run: Run) -> int:
    """Return the time by which a slowdown is divided."""
    return max(run.end - run.start - run.suspended, SHORTEST)


def _result(job: RecordedJob, outcome: Outcome, ran_before: int = 0) -> Result:
    wait = slowdown = start = end = None
    # A job that was requeued and never started again has runs, but no end to its wait.
    if outcome.runs and outcome.fate not in UNSTARTED:
        *earlier, last = outcome.runs
        start, end = last.start, last.end
        ran_before += sum(run.end - run.start for run in earlier)
        wait = max(start - job.eligible - ran_before, 0)
        slowdown = max((end - job.eligible) / _length(last), 1.0)
    names = outcome.partition, outcome.qos, outcome.account
    return Result(outcome.fate, outcome.reason, wait, slowdown, start, end, outcome.runs, *names)


def cpus_held(run: Run) -> float:
    """When a job was suspended is not known, so that time is spread over its run."""
    return run.cpus * (1 - run.suspended / (run.end - run.start)) if run.end > run.start else 0


def _key(by: str, name: str) -> Key:
    # Slurm ignores the case of an account and of a QOS.
    return by, name if by == "partition" else name.lower()


def _fate(result: Result) -> str:
    """A job that was requeued or suspended was preempted too, though it went on to complete."""
    interrupted = result.runs > 1 or any(run.suspended for run in result.history)
    return "preempted" if interrupted and result.fate == "completed" else result.fate
