"""Turn a workload into the calls of sbatch that the driver is to make."""

import random
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from slurmbed.model.site import ranges
from slurmbed.sites.replay.inside.calls import Call, Parent, Plan, PlannedJob, Underway
from slurmbed.sites.replay.inside.pacing import QUIET
from slurmbed.sites.workload.asked import by_name
from slurmbed.sites.workload.records import (
    Dependency,
    EarlierRun,
    RecordedJob,
    Submission,
    Workload,
)

_MARKS = 1000


class _Part(NamedTuple):
    """Those `jobs` of a submission that make one call. They were `running` since that time when
    the period began."""

    submission: Submission
    jobs: Sequence[RecordedJob]
    running: int | None


def make_plan(
    workload: Workload, nodes: Collection[str], spell: Callable[[str], str], seed: int | None
) -> Plan:
    """Return the plan for a side that has these `nodes`, and would `spell` a user's name so.

    With a `seed`, each call in the period is a second late with even chance.
    """
    planner = _Planner(workload, nodes, spell)
    for submission in workload.submissions:
        planner.add(submission)
    calls = planner.calls
    if seed is not None:
        calls = _jittered(calls, planner.namesakes, workload.period[0], random.Random(seed))
    return Plan(workload.period[0], _in_order(calls), [*planner.requests], _marks(workload))


class _Planner:
    """`namesakes` has the calls of each user and name for which there is a singleton."""

    def __init__(
        self, workload: Workload, nodes: Collection[str], spell: Callable[[str], str]
    ) -> None:
        self._start, self._nodes, self._spell = workload.period[0], {*nodes}, spell
        self._awaited = {one.on for each in workload.submissions for one in each.after}
        # The calls that have a job or an array that others await, and its jobs in each.
        self._homes = defaultdict[str, dict[int, list[RecordedJob]]](dict)
        singletons = (each.jobs[0] for each in workload.submissions if each.singleton)
        self.namesakes: dict[tuple[str, str], list[int]] = {
            (job.user, job.name): [] for job in singletons
        }
        self.requests: dict[tuple[tuple[str, ...], ...], int] = {}
        self.calls: list[Call] = []

    def add(self, submission: Submission) -> None:
        running: list[int] = []
        for part in self._parts(submission):
            index, first = len(self.calls), part.jobs[0]
            self.calls.append(self._call(part, running))
            if part.running is not None:
                running.append(index)
            if (namesakes := self.namesakes.get((first.user, first.name))) is not None:
                namesakes.append(index)
            for job in part.jobs if self._awaited else ():
                array = job.id if "@" in job.id else job.id.partition("_")[0]
                for name in self._awaited.intersection((job.id, array)):
                    self._homes[name].setdefault(index, []).append(job)

    def _parts(self, submission: Submission) -> Iterator[_Part]:
        """Yield each task that was running by itself, as it has its own nodes and time left."""
        if (first := submission.jobs[0]).task is None:
            yield _Part(submission, submission.jobs, _running(first, self._start))
            return
        # A task follows its counterpart, and another array may have become several calls.
        arrays = [one.on for one in submission.after if one.kind == "aftercorr"]
        homes = [
            {job.task: index for index, jobs in self._homes[name].items() for job in jobs}
            for name in arrays
            if not submission.throttle
        ]
        others = defaultdict(list)
        for job in submission.jobs:
            if (since := _running(job, self._start)) is not None:
                yield _Part(submission, [job], since)
            else:
                others[tuple(home.get(job.task) for home in homes)].append(job)
        yield from (_Part(submission, jobs, None) for jobs in others.values())

    def _call(self, part: _Part, running: Sequence[int]) -> Call:
        submission, jobs, first = part.submission, part.jobs, part.jobs[0]
        request = self.requests.setdefault(submission.components, len(self.requests))
        # A job that was running gets what was left of its limit.
        raised = submission.raised if part.running is None else ""
        planned, array = [_planned(job, self._start, raised) for job in jobs], ""
        if first.task is not None:
            array = ranges.collect(str(job.task) for job in jobs).strip("[]")
        elif len(jobs) > 1:
            whole = max(planned, key=lambda job: job.duration)._replace(withdrawn=first.withdrawn)
            planned = [whole._replace(name=job.id, part=at) for at, job in enumerate(jobs)]
        call = Call(first.submit, self._spell(first.user), request, planned, array)
        if part.running is not None:
            return call._replace(underway=self._underway(part, part.running))
        begin, parents, since = submission.begin, list[Parent](), None
        for dependency in submission.after:
            for parent, not_before in self._parents(dependency, jobs):
                parents += [parent] if parent else []
                begin = max(begin or 0, not_before) or None
        if first.submit < self._start and not submission.held:
            eligible = min((_cut_short(job, self._start) or job).eligible for job in jobs)
            if eligible < self._start:
                # Slurm takes a begin time for the eligibility only if it lies ahead.
                since, begin = eligible, max(eligible, first.submit + bool(array))
        return call._replace(
            begin=begin,
            held=submission.held,
            parents=parents,
            singleton=submission.singleton,
            throttle=submission.throttle,
            shares_with=[*running] if submission.throttle else (),
            since=since,
        )

    def _parents(
        self, dependency: Dependency, children: Sequence[RecordedJob]
    ) -> Iterator[tuple[Parent | None, int]]:
        """Yield what to await for each call that has the jobs named: that call, or else a time."""
        kind, name, delay = dependency
        homes = self._homes.get(name, {})
        if kind == "aftercorr":
            tasks = {job.task for job in children}
            homes = {at: jobs for at, jobs in homes.items() if any(j.task in tasks for j in jobs)}
        for index, jobs in homes.items():
            started = _running(jobs[0], self._start) if self.calls[index].underway else None
            if kind == "after" and started is not None:
                yield None, started + delay
            else:
                yield Parent(kind, index, jobs[0].task if jobs[0].id == name else None, delay), 0

    def _underway(self, part: _Part, started: int) -> Underway:
        jobs, first = part.jobs, part.jobs[0]
        if _cut_short(first, self._start):
            # It would have run for all of its time.
            whole = _planned(first, self._start)
            end, pause = (self._start if whole.resumes else started) + whole.duration, 0
        else:
            end = min(max(job.end for job in jobs), self._start + max(j.duration for j in jobs))
            pause = first.suspended
        minutes = part.submission.raised or by_name(part.submission.components[0]).get("time", "")
        deadline = started + 60 * int(minutes) + pause if minutes.isdecimal() else None
        nodes = [(_cut_short(job, self._start) or job).nodes for job in jobs]
        if not all(self._nodes.issuperset(ranges.expand(own)) for own in nodes):
            nodes = [""] * len(jobs)
        return Underway(end, deadline, nodes, [(j.partition, j.qos, j.account) for j in jobs])


def _planned(job: RecordedJob, start: int, raised: str = "") -> PlannedJob:
    """Return what is left of a job at `start`. It resumes if a run that was cut short is as long
    as its last, which then cannot be all of its work."""
    duration, resumes = job.duration, False
    if any(run.end - run.start >= duration for run in job.earlier):
        duration += sum(max(run.end - max(run.start, start), 0) for run in job.earlier)
        resumes = True
    return PlannedJob(job.id, job.task or 0, duration, job.withdrawn, resumes, raised)


def _cut_short(job: RecordedJob, time: int) -> EarlierRun | None:
    """Return a job's first run that had not ended by a time, unless that is its last."""
    return next((run for run in job.earlier if run.end > time), None)


def _running(job: RecordedJob, time: int) -> int | None:
    """Return the start of the run that a job was in at a time, if it had one."""
    start = (_cut_short(job, time) or job).start
    return start if start is not None and start < time else None


def _jittered(
    calls: Sequence[Call],
    namesakes: dict[tuple[str, str], list[int]],
    start: int,
    chance: random.Random,
) -> list[Call]:
    """Return the calls with their new times. None overtakes one that it may have to await."""
    follows = {later: one for group in namesakes.values() for one, later in pairwise(group)}
    moved: list[Call] = []
    for index, call in enumerate(calls):
        before = [parent.call for parent in call.parents]
        before += [follows[index]] if index in follows else []
        own = call.at + chance.getrandbits(1) if call.at >= start else call.at
        moved.append(call._replace(at=max([own, *(moved[other].at for other in before)])))
    return moved


def _in_order(calls: Sequence[Call]) -> list[Call]:
    order = sorted(range(len(calls)), key=lambda index: calls[index].at)
    place = {index: new for new, index in enumerate(order) if new != index}

    def moved(call: Call) -> Call:
        if not (call.parents or call.shares_with):
            return call
        parents = [one._replace(call=place.get(one.call, one.call)) for one in call.parents]
        peers = [place.get(index, index) for index in call.shares_with]
        return call._replace(parents=parents, shares_with=peers)

    return [moved(calls[index]) for index in order]


def _marks(workload: Workload) -> list[int]:
    """Return times that divide the record evenly, but for the quiet spells that the clock leaps."""
    start = workload.period[0]
    events = {max(time, start) for job in workload.jobs for time in (job.submit, job.end)}
    times = sorted({start, *events})
    spans = [0, *accumulate(min(later - one, QUIET) for one, later in pairwise(times))]
    places = (bisect_left(spans, spans[-1] * mark / _MARKS) for mark in range(1, _MARKS + 1))
    return [times[place] for place in places]
