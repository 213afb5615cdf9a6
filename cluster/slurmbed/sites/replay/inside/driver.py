"""Submit each job at its time, and end it when it has run for its duration. Slurm does the rest.

The clock stands still for all that happens here, and one thing happens at a time.
"""

import heapq
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from slurmbed.sites.controller.agent import places
from slurmbed.sites.controller.agent.processes import Failure, reply, run, tail
from slurmbed.sites.replay.inside.cluster import SECOND, STALL, ClockedCluster
from slurmbed.sites.replay.inside.commands import run_as
from slurmbed.sites.replay.inside.events import JobEvents, Key, Start
from slurmbed.slurm_text import records
from slurmbed.slurm_text.messages import Phrase
from slurmbed.slurm_text.times import timestamp

_OURS = ("--parsable", "--output=/dev/null")
# Slurm's timers fire on the second, and users come between them.
_HALF = SECOND // 2
_STRIDE = 60
# With nothing running or to come, jobs that wait for this long are taken never to start.
_HOPELESS = 3 * 3600
_WAITING = (
    "ArrayJobID:|,ArrayTaskID:|,HetJobID:|,HetJobOffset:|,Partition:|,QOS:|,Account:|,Reason:|"
)
_REMOVED = "Slurm took it out of the queue, as it can never run"
_FATES = {
    "COMPLETED": "completed",
    "TIMEOUT": "timed out",
    "DEADLINE": "timed out",
    "PREEMPTED": "preempted",
    "REQUEUED": "preempted",
}


@dataclass
class _Job:
    """`outcome` has the fields of an Outcome. A het job's first component ends the others."""

    duration: int
    leads: bool
    outcome: dict[str, Any]
    live: Start | None = None
    started: int = 0
    told: bool = False


def replay(
    setup: Mapping[str, Any],
    submissions: Sequence[Mapping[str, Any]],
    timeline: Sequence[Mapping[str, Any]],
    boot: int,
    cpu: int,
) -> dict[str, Any]:
    """Boot the cluster at the time `boot`, with slurmctld on a `cpu`, and run the jobs.

    It reports the share that is done as its progress, and returns their outcomes.
    """
    try:
        return _Driver(ClockedCluster(setup, boot, cpu), submissions, setup["suspends"]).run()
    except Failure as failure:
        if (words := tail(places.log("slurmctld"))) in str(failure):
            raise
        raise Failure(f"{failure}; slurmctld last said: {words}") from None


class _Driver:
    def __init__(
        self, cluster: ClockedCluster, submissions: Sequence[Mapping[str, Any]], suspends: bool
    ) -> None:
        self._cluster, self._events, self._suspends = cluster, JobEvents(cluster.launches), suspends
        self._coming = deque(submissions)
        self._last_eligible = max(submission["eligible"] for submission in submissions)
        self._outcomes: dict[str, dict[str, Any]] = {}
        self._jobs: dict[Key, _Job] = {}
        # A heap of the times at which running jobs are to end.
        self._due: list[tuple[int, Start]] = []
        self._running = self._settled = self._last_change = 0
        self._total = sum(len(submission["jobs"]) for submission in submissions)
        self._reported = 0.0

    @property
    def _now(self) -> int:
        return self._cluster.now // SECOND

    def run(self) -> dict[str, Any]:
        spent = self._cluster.processor_seconds()
        began, first = time.monotonic(), self._coming[0]["at"]
        while self._coming or self._running or not self._is_over():
            times = [self._now + _STRIDE, *(due for due, _ in self._due[:1])]
            times += [self._coming[0]["at"]] if self._coming else []
            # A job of no length that starts late in a second is due at once.
            end = max(min(times) * SECOND + _HALF, self._cluster.now)
            self._cluster.run_until(end)
            self._catch_up()
            if self._cluster.now == end:
                while self._due and self._due[0][0] <= self._now:
                    self._end(heapq.heappop(self._due)[1])
                while self._coming and self._coming[0]["at"] <= self._now:
                    self._submit(self._coming.popleft())
            self._report()
        return {
            "outcomes": self._outcomes,
            "simulated_seconds": max(self._last_change - first, 0),
            "controller_seconds": self._cluster.processor_seconds() - spent,
            "real_seconds": time.monotonic() - began,
        }

    def _submit(self, submission: Mapping[str, Any]) -> None:
        argv = ["sbatch", *_OURS, *submission["options"]]
        status, output = run_as(submission["user"], argv, STALL)
        said = [line.strip() for line in output.splitlines()]
        text = " ".join(map(Phrase.COMMAND_PREFIX.remove, said))
        if status and Phrase.NO_ANSWER.search(text):
            self._cluster.check()
            raise Failure(f"slurmctld did not answer sbatch: {text}")
        ids = [match[1] for line in said if (match := Phrase.SUBMITTED.search(line))]
        for name, index, duration, leads in submission["jobs"]:
            if status:
                self._outcomes[name] = {"fate": "refused", "reason": text, "runs": []}
                self._settled += 1
            else:
                self._outcomes[name] = {"fate": "never started", "reason": _REMOVED, "runs": []}
                self._jobs[int(ids[-1]), index] = _Job(duration, leads, self._outcomes[name])
        self._last_change = self._now

    def _catch_up(self) -> None:
        """Take note of each job that Slurm has ended, and wait for each that it has launched."""
        fresh = {start.key: start for start in self._events.starts()}
        for key, fields in self._events.ends():
            self._close(key, fields, fresh)

        for key, start in fresh.items():
            job = self._jobs[key]
            job.live, job.started, job.told = start, self._now, False
            heapq.heappush(self._due, (self._now + job.duration, start))
            self._running += 1
            self._last_change = self._now

    def _end(self, start: Start) -> None:
        job = self._jobs[start.key]
        if job.live is not start:
            return
        if self._suspends and (left := self._left(job, start)):
            heapq.heappush(self._due, (self._now + left, start))
            return
        job.told = True
        self._cluster.end(start.job)
        self._catch_up()

    def _left(self, job: _Job, start: Start) -> int:
        """Return the seconds that a job has still to run, as it may have been suspended."""
        blocks = records.blocks(run("scontrol", "--all", "show", "job", str(start.job)), "JobId")
        fields = next(block for block in blocks if block["JobId"] == str(start.job))
        if fields["SuspendTime"] == "None":
            return 0
        left = job.duration - int(fields["SecsPreSuspend"])
        if fields["JobState"] == "SUSPENDED":
            return max(left, 1)
        # For a job that runs, this is when it was resumed.
        return max(left - (self._now - timestamp(fields["SuspendTime"])), 0)

    def _close(self, key: Key, fields: records.Fields, fresh: dict[Key, Start]) -> None:
        # Slurm also keeps a record of some requests that it refuses.
        if fields["NodeList"] in ("", "(null)"):
            return
        job, state = self._jobs[key], fields["JobState"]
        job.outcome |= {
            "partition": fields["Partition"],
            "qos": fields["QOS"].replace("unknown", ""),
            "account": fields["Account"].replace("unknown", ""),
        }
        first, last = timestamp(fields["StartTime"]), timestamp(fields["EndTime"])
        leader = job if job.leads else self._jobs[key[0], 0]
        # Anything else is the container's doing, such as a want of memory, and not the site's.
        if state not in _FATES or (state == "COMPLETED" and not leader.told):
            self._cluster.check()
            raise Failure(f"a job became {state} by itself")
        if job.live and first != job.started:
            raise Failure(f"a job started {job.started - first} s after Slurm gave it its nodes")
        suspended = last - first - leader.duration if state == "COMPLETED" else 0
        self._settled += not job.outcome["runs"]
        job.outcome |= {"fate": _FATES[state], "reason": ""}
        job.outcome["runs"].append([first, last, int(fields["ProcCnt"]), suspended])
        if job.live:
            job.live = None
            self._running -= 1
        elif job.leads:
            # It was preempted as soon as it was launched.
            fresh.pop(key, None)
        self._last_change = max(self._last_change, last)

    def _is_over(self) -> bool:
        """With nothing running or to come, say whether anything can start yet."""
        shown = run("squeue", "--all", "--array", "--noheader", f"--Format={_WAITING}")
        if shown and self._now < max(self._last_change, self._last_eligible) + _HOPELESS:
            return False
        for line in shown.splitlines():
            base, index, leader, offset, partition, qos, account, reason = line.split("|")[:8]
            key = (leader, offset) if offset.isdigit() else (base, index if index.isdigit() else 0)
            outcome = self._jobs[int(key[0]), int(key[1])].outcome
            named = {"partition": partition, "qos": qos, "account": account, "reason": reason}
            outcome |= {key: text.replace("(null)", "") for key, text in named.items()}
        return True

    def _report(self) -> None:
        if (now := time.monotonic()) > self._reported + 0.2:
            self._reported = now
            reply(progress=self._settled / self._total)
