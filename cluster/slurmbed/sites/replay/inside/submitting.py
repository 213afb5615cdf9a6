"""Make each call of sbatch, with the ids that this replay has given to the jobs that it awaits."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from slurmbed.sites.replay.inside.agenda import Agenda
from slurmbed.sites.replay.inside.calls import Call, Parent, Plan
from slurmbed.sites.replay.inside.jobs import Job
from slurmbed.sites.replay.inside.queue import JobQueue, joined
from slurmbed.slurm_text.states import HELD


class Submitter:
    """`jobs` has the jobs of each call that was made. No later job gets an option in `dropped`."""

    def __init__(self, plan: Plan, queue: JobQueue, agenda: Agenda) -> None:
        self._plan, self._queue, self._agenda = plan, queue, agenda
        self._numbers: dict[int, int] = {}
        self._withdrawn: dict[int, list[Job]] = {}
        self.jobs: dict[int, list[Job]] = {}
        self.dropped: set[str] = set()

    def request(self, call: Call) -> list[list[str]]:
        """Return the options of each component."""
        components = self._plan.requests[call.request]
        return [[word for word in options if word not in self.dropped] for options in components]

    def submit(self, index: int) -> None:
        """Make a call as it was recorded."""
        call = self._plan.calls[index]
        components = self.request(call)
        # Slurm has no delay after a job's end, so such a job is held until that has passed.
        delayed = [parent for parent in call.parents if parent.kind != "after" and parent.delay]
        awaited = [(job, parent.delay) for parent in delayed for job in self._named(parent)]
        begin, unmet = call.begin or 0, []
        for job, delay in awaited:
            if not self._queue.has_ended(job):
                unmet.append((job, delay))
            elif job.id:
                begin = max(begin, (job.ended or 0) + delay)
        for options in components:
            if begin > self._queue.now:
                options.append(f"--begin={as_time(begin)}")
            if call.held or unmet:
                options.append("--hold")
        peers = [job for peer in call.shares_with for job in self.jobs[peer] if job.id]
        if terms := [*self._terms(call, peers)]:
            components[0].append(f"--dependency={','.join(terms)}")
        throttle = call.throttle and max(call.throttle - len(peers), 1)
        jobs = self.send(index, call.user, components, throttle)
        if jobs[0].id and unmet and not call.held:
            self._release_after(unmet, jobs)
        elif jobs[0].id and call.begin and not call.held:
            self._agenda.add(begin, "command", partial(self._release_if_held, jobs))
        for peer in peers if jobs[0].id else ():
            peer.watchers += (partial(self._widen, index, peers),)

    def send(
        self,
        index: int,
        user: str,
        components: Sequence[Sequence[str]],
        throttle: int | None = None,
    ) -> list[Job]:
        """Submit the jobs of a call with these options. They replace any that it has had."""
        call, options = self._plan.calls[index], joined(components)
        jobs = self.jobs[index] = [Job(planned) for planned in call.jobs]
        if tasks := call.array:
            options.append(f"--array={tasks}%{throttle}" if throttle else f"--array={tasks}")
        self._numbers[index] = self._queue.submit(user, options, jobs, bool(tasks))
        for job in jobs:
            if job.id and (time := job.planned.withdrawn) is not None:
                if time not in self._withdrawn:
                    self._agenda.add(time, "withdrawal", partial(self._withdraw, time))
                self._withdrawn.setdefault(time, []).append(job)
        return jobs

    def _named(self, parent: Parent) -> list[Job]:
        jobs = self.jobs[parent.call]
        return [job for job in jobs if parent.task in (None, job.planned.part)]

    def _terms(self, call: Call, peers: Sequence[Job]) -> Iterator[str]:
        """Yield the dependencies. Slurm itself lifts one on a job that it has forgotten."""
        for kind, index, task, delay in call.parents:
            if number := self._numbers[index]:
                name = str(number) if task is None else f"{number}_{task}"
                later = f"+{delay // 60}" if kind == "after" and delay else ""
                yield f"{kind}:{name}{later}"
        if call.singleton:
            yield "singleton"
        # A throttle of 0 is none, so the other tasks wait for the first that makes room.
        if call.throttle and len(peers) >= call.throttle:
            first = min(peers, key=lambda job: job.started + (job.length or 0))
            yield f"afterany:{first.id}"

    def _widen(self, index: int, peers: Sequence[Job]) -> None:
        """Give an array the room that its tasks from before the period have left."""
        room = (self._plan.calls[index].throttle or 0) - sum(bool(job.live) for job in peers)
        self._queue.update(self.jobs[index][:1], f"ArrayTaskThrottle={max(room, 1)}")

    def _release(self, jobs: Sequence[Job]) -> None:
        self._queue.command("scontrol", "release", jobs[0].id.partition("_")[0])

    def _release_if_held(self, jobs: Sequence[Job]) -> None:
        """End a hold that the site's policy set, as somebody did in the record."""
        unended = [job for job in jobs if job.ended is None][:1]
        if unended and any(row.reason in HELD for row in self._queue.show(unended)):
            self._release(jobs)

    def _release_after(self, awaited: Sequence[tuple[Job, int]], jobs: Sequence[Job]) -> None:
        def look() -> None:
            if all(self._queue.has_ended(job) for job, _ in awaited):
                time = max((job.ended or 0) + delay for job, delay in awaited)
                self._agenda.add(time, "command", partial(self._release, jobs))

        for job, _ in awaited:
            job.watchers += (look,)

    def _withdraw(self, time: int) -> None:
        """Cancel those that wait before any that runs makes room for them."""
        jobs = self._withdrawn.pop(time)
        self._queue.cancel([job for job in jobs if not (job.leader or job).live])
        for job in jobs:
            if job.live:
                self._queue.end(job)


def as_time(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"
