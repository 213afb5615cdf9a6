"""Jobs: submit, inspect, steer and await them."""

import contextlib
import re
import signal as signals
from collections.abc import Mapping, Sequence
from typing import Any, Self

import hostlist

from slurmbed.actions.jobs.burst import Burst
from slurmbed.actions.jobs.history import History, all_records
from slurmbed.actions.jobs.prognosis import Prognosis, check_state, reached, representative, summary
from slurmbed.base.errors import CommandError, SlurmbedError, SpecError
from slurmbed.base.text import decode, encode
from slurmbed.base.waiting import NoAnswer, NotYet, wait_for
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import Record, Step, spell
from slurmbed.slurm_text.states import FINAL, FLAGS


class Job:
    """A job, a whole array or het job, or one of their parts. Each property asks Slurm anew."""

    def __init__(self, burst: Burst, task: int | None = None, component: int | None = None) -> None:
        history = burst.history
        self._burst, self._history, self._deployment = burst, history, history.deployment
        self._task, self._component = task, component
        whole = task is None and component is None
        self.id: int | str = history.job if whole else spell(history.job, task, component)

    def __repr__(self) -> str:
        return f"<Job {self.id} of {self._deployment.name}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def name(self) -> str:
        return self._speaker().name

    @property
    def user(self) -> str:
        return self._history.owner

    @property
    def state(self) -> str:
        """Such as `PENDING`. Of many parts: the most active, else the first that went wrong."""
        return self._speaker().state

    @property
    def reason(self) -> str:
        """Slurm's reason for the state, or an empty string."""
        return self._speaker().reason

    @property
    def exit_code(self) -> int | None:
        """The script's status, 128 + the signal that ended it, or None before the end."""
        speaker = self._speaker()
        return speaker.status if speaker.state in FINAL else None

    @property
    def restarts(self) -> int:
        return max(record.restarts for record in self._records())

    @property
    def nodes(self) -> list[str]:
        ranges = (hostlist.expand_hostlist(record.nodes) for record in self._records())
        return list(dict.fromkeys(name for names in ranges for name in names))

    @property
    def info(self) -> Mapping[str, Any]:
        """Slurm's own record, as `scontrol --json show job` has it, or else without `--json`."""
        if (speaker := self._speaker()).task is None:
            return speaker.info
        slurm = self._deployment.slurm
        return slurm.patiently(lambda: self._history.probe(speaker.task, detail=True))[0].info

    @property
    def output(self) -> str:
        """The output file so far; for an array, those of its tasks in order."""
        return self._burst.output(self._task, self._component, errors=False)

    @property
    def error_output(self) -> str:
        """The file that `--error` named. Without that option, the same as `output`."""
        return self._burst.output(self._task, self._component, errors=True)

    @property
    def tasks(self) -> dict[int, "Job"]:
        """An array's tasks by index."""
        indices = (record.task for record in self._records())
        tasks = {index: Job(self._burst, index) for index in indices if index is not None}
        self._burst.go_on()
        return tasks

    @property
    def components(self) -> list["Job"]:
        """A het job's components."""
        offsets = (record.component for record in self._records())
        return [Job(self._burst, component=offset) for offset in offsets if offset is not None]

    @property
    def steps(self) -> list[Step]:
        """The steps that run now."""
        records, slurm = self._records(), self._deployment.slurm
        return slurm.patiently(lambda: slurm.steps(records))

    def wait(self, state: str | float | None = None, timeout: float | None = 60) -> Self:
        """Wait for a state, or else for any end. Raise WaitError once it can no longer come.

        As with `Popen.wait`, a number alone is the timeout.
        """
        if isinstance(state, int | float):
            state, timeout = None, state
        wanted = None if state is None else check_state(state)
        goal = "end" if wanted is None else f"be {wanted}"
        prognosis = Prognosis(self._deployment, f"job {self.id}", goal)

        def probe() -> NotYet | None:
            # A brief record has one flag at most.
            records = self._probe(detail=True if wanted in FLAGS else None)
            return None if reached(records, wanted) else prognosis.judge(records)

        prognosis.wait(probe, timeout)
        return self

    def wait_step(self, step: int | str = 0, timeout: float | None = 60) -> Step:
        """Wait until a step runs, given by its id or its name."""
        goal = f"run step {step}"
        prognosis = Prognosis(self._deployment, f"job {self.id}", goal)

        def probe() -> Step | NotYet:
            records = self._probe()
            for found in self._deployment.slurm.steps(records):
                if str(step) in (found.id, found.name) and found.state == "RUNNING":
                    return found
            return prognosis.judge(records)

        return prognosis.wait(probe, timeout)

    def cancel(self, *, step: int | str | None = None, user: str | None = None) -> None:
        """Cancel the job, or one step. Like the other verbs, it acts as the owner or as `user`."""
        self._act(["scancel", self._target(step)], user)

    def signal(
        self, signal: str | int, *, step: int | str | None = None, user: str | None = None
    ) -> None:
        """Signal the batch script and every step, or one step such as `0` or `"batch"`."""
        # scancel would wait for a pending job to start, and says nothing of one that has ended.
        if (speaker := self._speaker()).state != "RUNNING":
            raise SlurmbedError(f"cannot signal a job that does not run: {speaker}")
        name = signal.name if isinstance(signal, signals.Signals) else signal
        reach = {None: ["--full"], "batch": ["--batch"]}.get(None if step is None else str(step))
        target = self._target(None if reach else step)
        self._act(["scancel", f"--signal={name}", *(reach or []), target], user)

    def hold(self, *, user: str | None = None) -> None:
        self._act(["scontrol", "hold", str(self.id)], user)

    def release(self, *, user: str | None = None) -> None:
        self._act(["scontrol", "release", str(self.id)], user)

    def requeue(
        self, *, hold: bool = False, user: str | None = None, timeout: float | None = 60
    ) -> None:
        """End the job's run and queue it again, free to start at once unless `hold`."""
        self._act(["scontrol", "requeuehold" if hold else "requeue", str(self.id)], user)

        def torn_down() -> NotYet | None:
            records = self._probe()
            return NotYet(summary(records)) if reached(records, "COMPLETING") else None

        # Once the old run is gone, Slurm keeps the job back until its credential has expired.
        # A new one need only be a second younger.
        wait_for(f"the old run of job {self.id} to end", torn_down, timeout)
        with contextlib.suppress(CommandError):
            self._deployment.slurm.do("scontrol", "update", f"JobId={self.id}", "StartTime=now+1")

    def _target(self, step: int | str | None) -> str:
        return str(self.id) if step is None else f"{self.id}.{step}"

    def _act(self, argv: list[str], user: str | None) -> None:
        self._deployment.slurm.do(*argv, user=user or self.user)

    def _probe(self, detail: bool | None = None) -> list[Record]:
        return self._own(self._history.probe(self._task, detail=detail))

    def _own(self, records: Sequence[Record]) -> list[Record]:
        return [part for part in records if self._component in (None, part.component)]

    def _records(self) -> list[Record]:
        return self._own(self._burst.records(self._task))

    def _speaker(self) -> Record:
        return representative(self._records())


def sbatch(deployment: Deployment, script: str, options: Sequence[str], on: str, user: str) -> Job:
    if not isinstance(script, str | bytes):
        raise SpecError(f"sbatch takes a script's text, not {script!r}")
    done = deployment.shell.run(
        on, ["sbatch", "--parsable", *options], user=user, input=encode(script)
    )
    # Plugins and filters may print lines of their own.
    if not (ids := re.findall(rb"(?m)^(\d+)(?:;\S+)?$", done.stdout)):
        raise SlurmbedError(f"sbatch submitted no job:\n{decode(done.stdout + done.stderr)}")
    history = History(deployment, int(ids[-1]), user)
    with contextlib.suppress(NoAnswer):
        history.probe()
    return Job(Burst(history))


def listing(deployment: Deployment) -> list[Job]:
    """Return the jobs since the last reset, oldest first. An array or a het job is one."""
    parts: dict[int, list[Record]] = {}
    for record in all_records(deployment.slurm):
        parts.setdefault(record.job, []).append(record)
    return [Job(Burst(History(deployment, job, seen[0].user, seen))) for job, seen in parts.items()]


def find(deployment: Deployment, job_id: int | str) -> Job:
    """Return the job with an id such as `7`, `7_2` or `7+1`."""
    if not re.fullmatch(r"\d+([_+]\d+)?", text := str(job_id).strip()):
        raise SpecError(f"{job_id!r} is not a job id such as 7, 7_2 or 7+1")
    records = all_records(deployment.slurm)
    for record in sorted(records, key=lambda part: str(part.job) != text):
        if text in (str(record.job), record.id, str(record.raw_id)):
            seen = [part for part in records if part.job == record.job]
            burst = Burst(History(deployment, record.job, record.user, seen))
            whole = text == str(record.job)
            return Job(burst) if whole else Job(burst, record.task, record.component)
    raise SpecError(f"there is no job {text} on this cluster, or it is from before a reset")
