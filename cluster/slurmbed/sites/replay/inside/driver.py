"""Submit each job at its time, and end it when it has run for its duration. Slurm does the rest.

The clock stands still for all that happens here, and one thing happens at a time.
"""

import time
import zlib
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from slurmbed.sites.controller.agent import places
from slurmbed.sites.controller.agent.processes import Failure, reply, tail
from slurmbed.sites.replay.inside import pacing
from slurmbed.sites.replay.inside.agenda import Agenda
from slurmbed.sites.replay.inside.calls import Call, Habits, Plan
from slurmbed.sites.replay.inside.carrying import Carrier
from slurmbed.sites.replay.inside.cluster import SECOND, STALL, ClockedCluster
from slurmbed.sites.replay.inside.events import Start
from slurmbed.sites.replay.inside.jobs import Job, outcomes
from slurmbed.sites.replay.inside.nodes import InvalidNode
from slurmbed.sites.replay.inside.queue import JobQueue, moment, plain
from slurmbed.sites.replay.inside.submitting import Submitter
from slurmbed.slurm_text import records
from slurmbed.slurm_text.times import timestamp

# Slurm's timers fire on the second, and users come between them.
_HALF = SECOND // 2
_STRIDE = 60


def replay(
    setup: Mapping[str, Any],
    plan: Plan,
    habits: Habits,
    timeline: Sequence[Mapping[str, Any]],
    boot: int,
    cpu: int,
) -> dict[str, Any]:
    """Boot the cluster at the time `boot`, with slurmctld on a `cpu`, and run the jobs.

    It reports the share that is done as its progress, and returns their outcomes, or else which
    node is `invalid`.
    """
    plan, driver = Plan(*plan), None
    plan = plan._replace(calls=[*map(Call.load, plan.calls)])
    try:
        driver = _Driver(ClockedCluster(setup, boot, cpu), plan, Habits(*habits), boot)
        return driver.run(timeline)
    except InvalidNode as node:
        return {"invalid": str(node)}
    except Failure as failure:
        why = f"at the job {driver.at}: {failure}" if driver else str(failure)
        if (words := tail(places.log("slurmctld"))) not in why:
            why += f"; slurmctld last said: {words}"
        raise Failure(why) from None


class _Driver:
    def __init__(self, cluster: ClockedCluster, plan: Plan, habits: Habits, boot: int) -> None:
        self._cluster, self._plan, self._habits, self._boot = cluster, plan, habits, boot
        self._agenda, self._queue = Agenda(), JobQueue(cluster, self._started)
        self._submitter = Submitter(plan, self._queue, self._agenda)
        self._total = sum(len(call.jobs) for call in plan.calls)
        self._last_begin = max(call.begin or 0 for call in plan.calls)
        # The next call to be made, and when the agenda last had something.
        self._next, self._last_action = 0, plan.start
        self._outlook: tuple[int, pacing.Outlook] | None = None
        self._failed: list[tuple[str, str]] = []
        self._clock_dog = pacing.Watchdog("the clock does not move", STALL)
        self._rerun_dog = pacing.Watchdog("jobs are requeued again and again, and none ends", STALL)
        self._reported = 0.0

    @property
    def at(self) -> str:
        """The recorded id of the last job that anything happened to, or else of the first."""
        return (self._queue.at.planned if self._queue.at else self._plan.calls[0].jobs[0]).name

    def run(self, timeline: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        began, spent = time.monotonic(), self._cluster.processor_seconds()
        carrier = self._begin(timeline)
        while (self._is_coming or self._queue.open) and self._advance():
            self._clock_dog.turn((self._queue.now, self._progress), time.monotonic())
            self._report()
        for row in [*self._queue.show()] if self._queue.open else ():
            self._queue.leave(row, "never started")
        return {
            "outcomes": dict(chain.from_iterable(map(outcomes, self._submitter.jobs.values()))),
            "failed": self._failed,
            "stood_in": carrier.stood_in,
            "cramped": carrier.cramped,
            "simulated_seconds": max(self._queue.last_change - self._plan.start, 0),
            "real_seconds": time.monotonic() - began,
            "controller_seconds": self._cluster.processor_seconds() - spent,
        }

    @property
    def _is_coming(self) -> bool:
        return self._next < len(self._plan.calls)

    @property
    def _progress(self) -> tuple[int, int]:
        return self._next, self._queue.finished

    def _begin(self, timeline: Sequence[Mapping[str, Any]]) -> Carrier:
        """Bring the cluster to the period's start."""
        plan, queue = self._plan, self._queue
        carrier = Carrier(plan, self._habits, self._cluster, queue, self._submitter, self._set_end)
        carried = [index for index, call in enumerate(plan.calls) if call.at < plan.start]
        running = [index for index in carried if plan.calls[index].underway]
        # These would keep a running job from its nodes, and must keep the waiting ones away.
        between = []
        for command in timeline:
            if command["at"] <= plan.start:
                self._command(command)
            elif running and command["at"] == plan.start + 1:
                between.append(command)
            else:
                self._agenda.add(command["at"], "command", partial(self._command, command))
        # Whole minutes after the boot, Slurm's timers keep their phase.
        carrier.start_running(running, plan.start - (plan.start - self._boot) % 60)
        for command in between:
            self._command(command)
        if waiting := [index for index in carried if not plan.calls[index].underway]:
            carrier.submit_waiting(waiting)
        self._next = len(carried)
        self._plan_next_call()
        return carrier

    def _advance(self) -> bool:
        """Move the clock, and do what is then due. Return False if nothing more can happen."""
        queue, goal = self._queue, self._agenda.next_time
        now, active = queue.now, max(queue.last_change, self._last_action)
        if now - active >= pacing.QUIET:
            outlook = self._look_out(active)
            times = [time for time in (goal, outlook.next_moment(now)) if time is not None]
            if not times or (outlook.is_empty and not self._is_coming):
                return False
            leap = pacing.leap(now, min(times), now - active, self._boot)
            if leap and now >= outlook.leaps_from:
                queue.run_until(leap * SECOND, jump=True)
                return True
        second = now + _STRIDE if goal is None else min(goal, now + _STRIDE)
        # A job of no length that starts late in a second is due at once.
        end = max(self._moment(second), self._cluster.now)
        queue.run_until(end)
        while self._cluster.now == end and self._agenda.do_next(queue.now):
            self._last_action = queue.now
        return True

    def _moment(self, second: int) -> int:
        """Return when to act in a second: with even chance before or after backfill's turn.

        Always one or the other would decide which scheduler gets the nodes that come free.
        """
        is_late = zlib.crc32(str(second).encode()) % 2
        return second * SECOND + _HALF + self._cluster.phase // (2 if is_late else -2)

    def _look_out(self, active: int) -> pacing.Outlook:
        """Return what may happen after the last activity. Slurm is asked once for each."""
        if not self._outlook or self._outlook[0] != active:
            _, shown = self._queue.command("scontrol", "show", "reservations")
            booked = records.blocks(shown, "ReservationName")
            times = (moment(one.get(key, "")) for one in booked for key in ("StartTime", "EndTime"))
            rows, now = [*self._queue.show()], self._queue.now
            outlook = pacing.look_out(
                rows, filter(None, times), now, self._last_begin, self._is_coming
            )
            self._outlook = active, outlook
        return self._outlook[1]

    def _plan_next_call(self) -> None:
        if self._is_coming:
            self._agenda.add(self._plan.calls[self._next].at, "submission", self._submit)

    def _submit(self) -> None:
        self._submitter.submit(self._next)
        self._next += 1
        self._plan_next_call()
        self._report()

    def _command(self, command: Mapping[str, Any]) -> None:
        done, said = self._queue.command(*command["argv"])
        if not done:
            self._failed.append((command["what"], plain(said)))
        if option := command.get("enables"):
            (self._submitter.dropped.discard if done else self._submitter.dropped.add)(option)
        # The controller comes to rest, with the jobs that a node has lost.
        self._queue.run_until(self._cluster.now)

    def _started(self, job: Job) -> None:
        if job.runs:
            self._rerun_dog.turn(self._progress, time.monotonic())
        job.length = None
        if job.planned.raised:
            self._agenda.add(job.started, "command", partial(self._raise_limit, job))
        if job.planned.withdrawn is None:
            kept = job.runs if job.planned.resumes else ()
            done = sum(run.end - run.start - run.suspended for run in kept)
            self._set_end(job, job.started + max(job.planned.duration - done, 0))

    def _raise_limit(self, job: Job) -> None:
        limit = f"TimeLimit={job.planned.raised}"
        self._queue.command("scontrol", "update", f"JobId={job.id}", limit)

    def _set_end(self, job: Job, end: int) -> None:
        job.length = max(end - job.started, 0)
        self._agenda.add(end, "end", partial(self._end, job, job.live, job.length))

    def _end(self, job: Job, run: Start | None, length: int) -> None:
        if job.live is not run or job.length != length:
            return
        if self._habits.suspends and (left := self._left(job, length)):
            self._agenda.add(self._queue.now + left, "end", partial(self._end, job, run, length))
        else:
            self._queue.end(job)

    def _left(self, job: Job, length: int) -> int:
        """Return the seconds until a job may have run for its length, as it may be suspended."""
        assert job.live
        number = str(job.live.job)
        _, shown = self._queue.command("scontrol", "--all", "show", "job", number)
        fields = next(block for block in records.blocks(shown, "JobId") if block["JobId"] == number)
        if fields["SuspendTime"] == "None":
            return 0
        left = length - int(fields["SecsPreSuspend"])
        # For a job that runs, this is since it was resumed.
        since = self._queue.now - timestamp(fields["SuspendTime"])
        if fields["JobState"] == "SUSPENDED":
            return max(left, since // 100, 1)
        return max(left - since, 0)

    def _report(self) -> None:
        """Tell the mean of the shares of the time and of the jobs, as each has its cost."""
        if (now := time.monotonic()) > self._reported + 0.2:
            self._reported, marks = now, self._plan.marks
            self._cluster.pin.review(self._cluster.processor_seconds())
            passed = bisect_right(marks, self._queue.now) / (len(marks) + 1)
            reply(progress=(passed + min(self._queue.finished / self._total, 1)) / 2)
