"""Put the cluster in the state that it had at the period's start.

The clock can be set back, and no timer fires while it is. So a job that waited is submitted at its
own time, however long ago, and no usage decays meanwhile.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Literal

from slurmbed.sites.controller.agent.processes import run, wait
from slurmbed.sites.replay.inside.calls import Call, Habits, Plan, Underway
from slurmbed.sites.replay.inside.cluster import SECOND, STALL, ClockedCluster
from slurmbed.sites.replay.inside.jobs import Job
from slurmbed.sites.replay.inside.queue import JobQueue
from slurmbed.sites.replay.inside.submitting import Submitter, as_time

# How a job that ran is submitted, until one way starts it: as it was; with a limit of a minute,
# which root then raises; or as root's, where no rule of the site applies.
_Way = Literal["as it was", "short", "stand-in"]
_WAYS: tuple[_Way, ...] = ("as it was", "short", "stand-in")
# The stand-ins' partition and QOS.
STAND_INS = "slurmbed_carried"
_OF_PARTITION = [
    "Nodes=ALL",
    "Hidden=YES",
    "PreemptMode=OFF",
    "PriorityTier=0",
    "PriorityJobFactor=0",
]
_COUNTS = "GrpJobs", "GrpSubmitJobs", "MaxJobsPerUser", "MaxSubmitJobsPerUser"
_OF_QOS = ["UsageFactor=0", *(f"{limit}=1000000" for limit in _COUNTS)]
_OF_ITS_START = ("--time", "--time-min", "--deadline", "--switches")
_OF_ITS_NODES = ("--nodelist", "--exclude", "--constraint", "--prefer")
_OF_ITS_OWNER = ("--partition", "--account", "--qos", "--reservation", "--wckey")


class Carrier:
    """`cramped` names the jobs that found no room, and `stood_in` those that run as root's.

    `set_end` is given each job that runs, and the time at which it is to end.
    """

    def __init__(
        self,
        plan: Plan,
        habits: Habits,
        cluster: ClockedCluster,
        queue: JobQueue,
        submitter: Submitter,
        set_end: Callable[[Job, int], None],
    ) -> None:
        self._plan, self._habits, self._cluster = plan, habits, cluster
        self._queue, self._submitter, self._set_end = queue, submitter, set_end
        self._make_stand_ins_room = cache(self._make_partition)
        self.cramped: list[str] = []
        self.stood_in: list[str] = []

    def start_running(self, indexes: Sequence[int], time: int) -> None:
        """Start the calls that were under way: at `time`, or else as soon as Slurm can."""
        calls, left, is_first = self._plan.calls, [*indexes], True
        for pinned in (True, False):
            for way in _WAYS:
                tried = [at for at in left if not pinned or all(_underway(calls[at]).nodes)]
                if not tried:
                    continue
                for index in tried:
                    self._send(index, way, pinned)
                if is_first:
                    # Every scheduler is then overdue, and passes over the whole queue.
                    self._queue.run_until(time * SECOND + self._cluster.phase, jump=True)
                    is_first = False
                started = self._await_starts(tried, way)
                left = [index for index in left if index not in started]
                unstarted = (self._submitter.jobs[at] for at in tried if at not in started)
                self._queue.cancel([job for jobs in unstarted for job in jobs])
        self.run_to(self._plan.start)
        for index in left:
            call = calls[index]
            for job in self._submitter.send(index, call.user, self._submitter.request(call)):
                rest = min(job.planned.duration, _underway(call).end - self._plan.start)
                job.planned = job.planned._replace(duration=max(rest, 0))
                if job.id:
                    self.cramped.append(job.planned.name)

    def submit_waiting(self, indexes: Sequence[int]) -> None:
        """Submit the calls that had been made before the period, each with its age."""
        self._set_partitions("DOWN", self._habits.partitions)
        now, ages = self._cluster.now, defaultdict[int, list[Job]](list)
        for index in indexes:
            call = self._plan.calls[index]
            self._queue.run_until(call.at * SECOND, jump=True)
            self._submitter.submit(index)
            since = call.at if self._habits.ages == "submission" else call.since
            if since is not None and self._habits.ages:
                ages[since] += [job for job in self._submitter.jobs[index] if job.id]
        self._queue.run_until(now, jump=True)
        if ages:
            # A job begins to age in a scheduler's pass. Only then can that time be changed.
            self.run_to(self._queue.now + self._habits.reaction)
            now = self._cluster.now
            for since, jobs in ages.items():
                self._queue.run_until(since * SECOND, jump=True)
                self._queue.update(jobs, "ResetAccrueTime")
            self._queue.run_until(now, jump=True)
            # Any update has Slurm calculate the priority anew.
            aged = [job for jobs in ages.values() for job in jobs]
            self._queue.update(aged, "AdminComment=carried")
        self._set_partitions("UP", self._habits.partitions)

    def run_to(self, time: int) -> None:
        while self._cluster.now < time * SECOND:
            self._queue.run_until(time * SECOND)

    def _send(self, index: int, way: _Way, pinned: bool) -> None:
        call = self._plan.calls[index]
        underway, user = _underway(call), call.user
        gone = [*_OF_ITS_START, *(_OF_ITS_NODES if pinned else ())]
        limit = _minutes(underway, self._plan.start)
        if way == "stand-in":
            self._make_stand_ins_room()
            user, gone = "root", [*gone, *_OF_ITS_OWNER]
        components = []
        for options, nodes in zip(self._submitter.request(call), underway.nodes, strict=True):
            kept = [option for option in options if option.partition("=")[0] not in gone]
            if time := "1" if way != "as it was" else limit or _time_in(options):
                kept.append(f"--time={time}")
            if pinned:
                kept.append(f"--nodelist={nodes}")
            if way == "stand-in":
                kept.append(f"--partition={STAND_INS}")
            components.append(kept)
        self._submitter.send(index, user, components)

    def _await_starts(self, indexes: Sequence[int], way: _Way) -> set[int]:
        """Have the scheduler pass for as long as it starts some, and return those that it has."""
        jobs, started = self._submitter.jobs, set[int]()
        waiting, until = [index for index in indexes if jobs[index][0].id], None
        while True:
            fresh = [index for index in waiting if jobs[index][0].started]
            for index in fresh:
                self._resume(index, way)
            started.update(fresh)
            if not (waiting := [index for index in waiting if index not in started]):
                return started
            if fresh or until is None:
                # This asks for a pass. Only backfill starts a het job.
                self._set_partitions("UP", self._habits.partitions[:1])
                het = any(len(jobs[index]) > 1 for index in waiting)
                patience = 3 * self._habits.interval if het else self._habits.reaction
                # A reservation may only begin with the period.
                until = max(self._queue.now, self._plan.start) + patience
            elif self._queue.now >= until:
                return started
            self._queue.run_until(until * SECOND)

    def _resume(self, index: int, way: _Way) -> None:
        """Give a job that has started what was left of its time and of its limit."""
        call, jobs = self._plan.calls[index], self._submitter.jobs[index]
        underway, leader = _underway(call), jobs[0]
        whole = _time_in(self._submitter.request(call)[0])
        limit = [f"TimeLimit={_minutes(underway, leader.started) or 'UNLIMITED'}"]
        if underway.deadline:
            limit.append(f"EndTime={as_time(max(underway.deadline, self._queue.now))}")
        if underway.deadline or way != "as it was":
            self._queue.update(jobs, *limit)
        if leader.live and leader.planned.withdrawn is None:
            self._set_end(leader, underway.end)
        leader.watchers += (partial(self._restore, leader, whole),)
        if way == "stand-in":
            for job, names in zip(jobs, underway.names, strict=True):
                job.watchers += (partial(setattr, job, "names", names),)
                self.stood_in.append(job.planned.name)

    def _restore(self, job: Job, limit: str) -> None:
        """Let a job that was requeued run anywhere, and for all of its time."""
        if job.ended is None and len(job.runs) == 1:
            self._queue.update([job], "ReqNodeList=", *([f"TimeLimit={limit}"] if limit else []))

    def _set_partitions(self, state: str, names: Sequence[str]) -> None:
        for name in names:
            self._queue.command("scontrol", "update", f"PartitionName={name}", f"State={state}")

    def _make_partition(self) -> None:
        """Make the stand-ins' partition. Its QOS overrides the limits of a job's own."""
        argv = ["scontrol", "create", f"PartitionName={STAND_INS}", *_OF_PARTITION]
        if self._habits.has_accounting:
            run("sacctmgr", "--immediate", "add", "qos", STAND_INS, *_OF_QOS)
            argv.append(f"QOS={STAND_INS}")
        # slurmctld may not have heard of the QOS yet.
        wait("a partition for running jobs", lambda: self._queue.command(*argv)[0], 0.05, STALL)


def _underway(call: Call) -> Underway:
    assert call.underway
    return call.underway


def _minutes(underway: Underway, start: int) -> str:
    """Return the time limit that is left, rounded up, or nothing if there is none."""
    return str(max(-((start - underway.deadline) // 60), 1)) if underway.deadline else ""


def _time_in(options: Sequence[str]) -> str:
    return next((word[7:] for word in options if word.startswith("--time=")), "")
