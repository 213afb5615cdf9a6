"""Run a job on the model and wait for it, or raise `JobFailed` with the cause."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import PurePosixPath

from slurmbed.actions.jobs import Job
from slurmbed.actions.jobs.prognosis import last_words, representative
from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base.errors import CommandError, WaitError, WaitTimeout
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.slurm.records import Record
from slurmbed.model.plan.model import USER
from slurmbed.model.plan.project import mounts
from slurmbed.model.site import programs
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.reader import Site
from slurmbed.sites.controller.sides import SiteRunOptions
from slurmbed.sites.rehearse import job_options
from slurmbed.sites.rehearse.checks import JobFailed, complaint
from slurmbed.sites.rehearse.probing import health, refusals
from slurmbed.sites.rehearse.requests import lua
from slurmbed.sites.rehearse.requests.policy import Options
from slurmbed.sites.rehearse.requests.ways_in import spelt
from slurmbed.slurm_text.messages import Phrase

PROBE, MEMORY, ROLL_CALL = (
    (files(__package__) / name).read_text() for name in ("probe.sh", "memory.sh", "roll-call.sh")
)


@dataclass(frozen=True)
class OpenPartition:
    """A partition and a way into it. The user's own `job_options` override that way.

    A `derived` way has what the site's policy or limits demand, and may not suit other jobs.
    """

    access: PartitionAccess
    way: Options
    job_options: Sequence[str] = ()
    derived: bool = False

    @property
    def options(self) -> list[str]:
        return [*spelt(self.way.items()), *self.job_options]

    @property
    def is_sized(self) -> bool:
        """Whether it asks for more than one node or task."""
        return any(self.way.get(key) not in (None, "1") for key in ("nodes", "ntasks"))


class ProbeJobs:
    def __init__(self, handle: Handle, site: Site, options: SiteRunOptions) -> None:
        self.cluster, self.slurm = over(handle), handle.deployment.slurm
        self._deployment, self._site, self.timeout = handle.deployment, site, options.timeout
        # The site's policies and their modules, by name.
        self.policies = policies = lua.scripts(site.folder, programs.policies(site))
        self.folders = [
            *job_options.folders_of_options(options.job_options),
            *(
                f
                for text in options.jobs.values()
                for f in job_options.folders_of_script(decode(text))
            ),
            *job_options.folders_of_policy([*map(site.folder.read, policies)]),
        ]
        # The nodes on which a task has run.
        self.used: set[str] = set()

    def make_folders(self) -> None:
        """Make the folders that the jobs' options and the policy name, but on no controller."""
        plan = self._deployment.plan
        mounted = [mount.target for mount in mounts(plan.spec)]
        paths = sorted(map(PurePosixPath, {*self.folders}))
        if own := [str(path) for path in paths if not any(map(path.is_relative_to, mounted))]:
            # There, a path in job_submit.lua may be that of a file which it opens.
            hosts = {*plan.hosts} - {*plan.named("controller")}
            self._deployment.shell.everywhere(["mkdir", "-p", "-m", "1777", *own], hosts)

    def in_service(self, nodes: Sequence[str]) -> list[str]:
        out = health.out_of_service(self.slurm)
        return [node for node in nodes if node not in out]

    def run(
        self, script: str, options: Sequence[str], access: PartitionAccess | None = None
    ) -> Job:
        """Return the job once it has completed. It fails early if all its nodes go down."""
        nodes = access.nodes if access else [*self._deployment.plan.nodes]
        job = self._submit(script, options, access)
        parts: Sequence[Record] = ()

        def completed() -> Job | NotYet:
            nonlocal parts
            try:
                return job.wait("COMPLETED", timeout=min(5, self.timeout))
            except WaitError as error:
                parts = error.jobs
                if not isinstance(error, WaitTimeout):
                    raise
                if not self.in_service(nodes):
                    raise WaitError("all its nodes went out of service") from None
                # An array's tasks wait at a limit for each other. Any other probe would for ever.
                cause, alone = refusals.cause(self._site, "", parts), len(parts) == 1
                # A user's own script may ask to begin later.
                held = cause == "policy" and (access or parts[0].reason != "BeginTime")
                if held or (cause == "limit" and alone and self._is_idle(job)):
                    raise WaitError(error.seen) from None
                return NotYet(error.seen)

        try:
            wait_for("the job to complete", completed, self.timeout, "--timeout gives it longer.")
        except WaitError as error:
            self.cluster.run(["scancel", str(job.id)], user="root")
            said = ""
            if parts and (part := representative(parts)).ended:
                said = last_words(self._deployment, part, errors=True, count=10)
            cause = refusals.cause(self._site, said, parts)
            # The kernel may kill a task without Slurm's noticing.
            if script is MEMORY and Phrase.OUT_OF_MEMORY.search(said):
                cause = "out of memory"
            ran_out = isinstance(error, WaitTimeout) or any(p.state == "TIMEOUT" for p in parts)
            if ran_out and cause not in ("policy", "limit"):
                cause = "timeout"
            reasons = (part.description or part.reason for part in parts)
            raise JobFailed(str(error), cause, "\n".join([*reasons, said]), parts) from None
        return job

    def tasks(
        self, partition: OpenPartition, count: int, *options: str, script: str = PROBE
    ) -> list[dict[str, str]]:
        """Run a probe of at least `count` tasks, and return what each of them saw."""
        job = self.run(script, [*partition.options, *options], partition.access)
        output = self.cluster.run(["cat", f".probe-{job.id}"]).stdout
        lines = re.findall(r"(?m)^task (.*)", output)
        seen = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]
        self.used.update(task["host"] for task in seen)
        if len(seen) < count and seen and self.policies:
            # A step that loses a task fails, so the job itself was cut down.
            raise JobFailed(f"the job was given {len(seen)} of its {count} tasks", "policy", "")
        expect(len(seen) >= count, f"{len(seen)} of its {count} tasks ran", output)
        return seen

    def shell(self, argv: Sequence[str], access: PartitionAccess) -> str:
        """Get a shell from a command on a terminal, and return the name of its node."""
        with self.cluster.terminal(argv, on=access.on, user=access.user) as terminal:
            try:
                terminal.expect(re.compile(r"[$#>] $"), self.timeout)
            except WaitError:
                if Phrase.REFUSED.search(said := terminal.output.replace("\r", "").strip()):
                    raise self._refusal(said) from None
                raise
            terminal.send('echo "job=$SLURM_JOB_ID on $SLURMD_NODENAME."; exit')
            node = terminal.expect(re.compile(r"job=\d+ on (\S+)\."), self.timeout)[1]
            terminal.wait(self.timeout)
        return str(node)

    def destinations(self, partition: OpenPartition) -> list[str]:
        """Return the partitions that the site's policy gives a job, without running that."""
        job = self._submit(PROBE, [*partition.options, "--hold"], partition.access)
        names = self.slurm.job(int(job.id))[0].partition.split(",")
        job.cancel(user="root")
        return names

    def _submit(self, script: str, options: Sequence[str], access: PartitionAccess | None) -> Job:
        on, user = (access.on, access.user) if access else ("submit", USER)
        try:
            # After a failed prolog, a requeued job would wait for minutes to fail again.
            return self.cluster.sbatch(script, "--no-requeue", *options, on=on, user=user)
        except CommandError as error:
            if Phrase.NO_ANSWER.search(complaint(error)):
                raise
            raise self._refusal(complaint(error)) from None

    def _is_idle(self, job: Job) -> bool:
        """Say whether no other job holds anything that this one may be waiting for."""
        return all(other.ended for other in self.slurm.jobs() if other.job != job.id)

    def _refusal(self, said: str) -> JobFailed:
        return JobFailed(said, refusals.cause(self._site, said, ()) or "refused", said)


def expect(holds: bool, otherwise: str, seen: object) -> None:
    if not holds:
        raise WaitError(f"the job completed, but {otherwise}: {seen}")
