"""The one client of a cluster's Slurm. Where no controller answers, it raises `NoAnswer`."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from slurmbed.base.errors import CommandTimeout, SlurmbedError
from slurmbed.base.text import decode
from slurmbed.base.waiting import NoAnswer, wait_for
from slurmbed.engine.ssh import Disconnected
from slurmbed.live.containers import Containers
from slurmbed.live.shell import Shell
from slurmbed.live.slurm import as_json, as_text, brief_query, completions
from slurmbed.live.slurm.question import Dialect, Question
from slurmbed.live.slurm.records import NodeRecord, Record, Step, Tables
from slurmbed.live.slurm.survey import SlurmState, parse
from slurmbed.live.volume import Volume
from slurmbed.model.plan.controller import COMPLETION_LOG
from slurmbed.slurm_text.messages import Phrase
from slurmbed.slurm_text.records import config
from slurmbed.slurm_text.states import FINAL
from slurmbed_images.protocol import Script, Shared, daemon_file

T = TypeVar("T")

_TAKEOVER = 120
_ENDING = frozenset({"COMPLETING", "STAGE_OUT"})
# Beyond so many tasks, one question about a whole array is the quicker way.
_ONE_BY_ONE = 32
_PID = daemon_file("$HOSTNAME", "slurmctld", "pid")
# Slurm's commands would retry a dead or stopped controller for many seconds.
_RUNS = f'grep -qs "^State:.[RSD]" "/proc/$(<{_PID})/status"'


@dataclass(frozen=True)
class Slurm:
    """It asks as root, on the first host that runs."""

    _containers: Containers
    _shell: Shell
    _volume: Volume
    _host: str | None = None
    _user: str = "root"
    _timeout: float = 120

    def on(self, host: str | None, user: str = "root", timeout: float = 120) -> Self:
        """Return a client that sees the cluster as this host and user do."""
        return replace(self, _host=host, _user=user, _timeout=timeout)

    def at_controller(self) -> Self:
        """Return a client beside a slurmctld that runs, which no network fault keeps from it."""
        replies = self._shell.everywhere(_RUNS, self._containers.plan.named("controller"))
        if not (hosts := [host for host, reply in replies.items() if reply.status == 0]):
            raise NoAnswer("no slurmctld runs")
        return self.on(hosts[0], timeout=30)

    def patiently(self, question: Callable[[], T]) -> T:
        """Return an answer, for which a backup controller gets the time to take over."""
        if len(self._containers.plan.named("controller")) > 1:
            return wait_for("a controller", question, _TAKEOVER)
        return question()

    def first_job(self) -> int:
        """Return the lowest id of the jobs since the last reset."""
        return int(self._volume.record().get("first_job", 0))

    def jobs(self) -> list[Record]:
        """Return the jobs since the last reset that slurmctld still holds, in order."""
        return self._since(self.first_job(), self.answer(self._dialect.jobs()))

    def job(self, job: int, task: Record | None = None) -> list[Record]:
        """Return the parts of one job that slurmctld still holds, or just one of its tasks."""
        # A job that Slurm does not know looks like no answer. The whole table tells them apart.
        found = self.answer(self._dialect.jobs(_shortest(job, task)))
        return self._parts(job, task, found or self.answer(self._dialect.jobs()))

    def brief_jobs(self) -> list[Record]:
        """As `jobs`, but much quicker, and with only what `brief_query` has."""
        found = self._since(self.first_job(), self._briefs())
        return found or self.jobs()

    def brief_job(self, job: int, task: Record | None = None) -> list[Record]:
        """As `job`, with only the state, the names, the nodes and the files."""
        found = self._parts(job, task, self._briefs(_shortest(job, task)))
        # Of a whole job, squeue's silence does not say whether a controller has answered.
        return found if found or task else self.job(job)

    def completed(self) -> list[Record]:
        """Return how each job in the completion log last ended."""
        latest = {line.raw_id: line for line in self._runs()}
        return [line for line in latest.values() if line.state in FINAL]

    def steps(self, jobs: Sequence[Record]) -> list[Step]:
        started = [job for job in jobs if job.state != "PENDING"]
        owners = {name for job in started for name in (str(job.raw_id), job.id)}
        return [step for job, step in self.answer(self._dialect.steps()) if job in owners]

    def nodes(self) -> dict[str, NodeRecord]:
        return {node.name: node for node in self.answer(self._dialect.nodes())}

    def node(self, name: str) -> NodeRecord:
        found = next(iter(self.answer(self._dialect.nodes(name))), None) or self.nodes().get(name)
        if found is None:
            raise SlurmbedError(f"Slurm has no node {name}")
        return found

    def tables(self, first_job: int) -> Tables:
        tables = self._tables(first_job)
        torn = any(map(as_text.straddles_suspension, tables.jobs))
        return self._tables(first_job) if torn else tables

    def _tables(self, first_job: int) -> Tables:
        dialect = self._dialect
        jobs, nodes, partitions = dialect.jobs(), dialect.nodes(), dialect.partitions()
        of_jobs, of_nodes, of_partitions, time = self._ask(
            jobs.command, nodes.command, partitions.command, "date +%s.%N"
        )
        return Tables(
            float(time),
            self._since(first_job, jobs.read(of_jobs)),
            nodes.read(of_nodes),
            partitions.read(of_partitions),
        )

    def text(self, subject: str) -> str:
        """Return `scontrol show` as a person reads it."""
        return self._ask(f"scontrol --all show {shlex.quote(subject)}")[0]

    def min_job_age(self) -> int:
        if not (age := config(self.text("config")).get("MinJobAge")):
            raise NoAnswer("slurmctld did not give its MinJobAge")
        return int(age.split()[0])

    def survey(self, *, at_boot: bool = False, after: str) -> tuple[str, SlurmState]:
        """Return the output of the command `after`, and all that can be changed in Slurm."""
        try:
            _, output, printed = self._ask(
                f"{{ {_RUNS} || ! echo slurmctld does not run >&2; }}",
                after,
                f"cat {Shared.BASELINE}" if at_boot else Script.SURVEY,
            )
        except NoAnswer as error:
            raise SlurmbedError(f"the controller cannot be surveyed: {error}") from None
        return output, parse(printed)

    def do(self, *argv: str, user: str = "root") -> None:
        """Run a command that changes something. A refusal raises CommandError."""
        self._shell.run(self._where(), argv, user=user)

    def do_unchecked(self, commands: Sequence[Sequence[str]]) -> None:
        """Run several commands in one trip, whatever their status."""
        if script := "".join(f"{shlex.join(argv)} </dev/null\n" for argv in commands):
            self._shell.run(self._where(), "bash", input=script.encode(), check=False)

    def update_node(self, name: str, *settings: str) -> None:
        self.do("scontrol", "update", f"NodeName={name}", *settings)

    def _where(self) -> str:
        return self._host or self._shell.live_host()

    @property
    def _dialect(self) -> Dialect:
        """JSON if every host can give it, so that `info` has one form whichever host is asked."""
        builds = (host.build for host in self._containers.plan.hosts.values())
        return as_json if all(map(as_json.suits, builds)) else as_text

    def answer(self, question: Question[T]) -> list[T]:
        return question.read(self._ask(question.command)[0])

    def _briefs(self, *ids: str) -> list[Record]:
        hosts = self._containers.plan.hosts.values()
        sluids = all(host.build.release.has_new_file_patterns for host in hosts)
        found = self.answer(brief_query.jobs(*ids, sluids=sluids))
        # These flags can go with any state.
        if not (unsure := [brief for brief in found if brief.flags & _ENDING]):
            return found
        few = len(unsure) <= _ONE_BY_ONE
        names = {_shortest(brief.job, brief if few else None) for brief in unsure}
        questions = [self._dialect.jobs(name) for name in names]
        printed = self._ask(*(question.command for question in questions))
        # The answers end at a job that has been purged since.
        answers = zip(questions, printed, strict=False)
        exact = {record.key: record for asked, text in answers for record in asked.read(text)}
        return [exact.get(brief.key, brief).with_files_of(brief) for brief in found]

    def _parts(self, job: int, task: Record | None, records: Sequence[Record]) -> list[Record]:
        own = [part for part in records if job in (part.job, part.raw_id)]
        return self._since(0, [part for part in own if part.task == task.task] if task else own)

    def _runs(self) -> list[Record]:
        return completions.read(decode(self._volume.read(COMPLETION_LOG)))

    def _since(self, first: int, records: Sequence[Record]) -> list[Record]:
        found = sorted((job for job in records if job.job >= first), key=lambda job: job.key)
        if any(map(as_text.hides_end, found)):
            log = self._runs()
            return [as_text.with_ending(job, log) for job in found]
        return found

    def _ask(self, *commands: str) -> list[str]:
        """Return the output of each of several commands, in one trip."""
        line = " && printf '\\0' && ".join(commands)
        try:
            done = self._shell.run(
                self._where(), line, user=self._user, timeout=self._timeout, check=False
            )
        except (Disconnected, CommandTimeout) as error:
            raise NoAnswer(str(error)) from None
        printed = decode(done.stdout).split("\0")
        if done.returncode:
            said = re.search(r'"error": *"([^"]+)"', printed[-1])
            reason = said[1] if said else decode(done.stderr).strip().rpartition("\n")[2]
            if not Phrase.UNKNOWN_JOB.search(reason):
                raise NoAnswer(f"no answer from slurmctld: {reason}")
        return printed


def _shortest(job: int, task: Record | None) -> str:
    """Name a job or its task. By any id but the task's own, slurmctld sends the whole array."""
    if task is None or task.task is None:
        return str(job)
    return task.id if task.raw_id == job else str(task.raw_id)
