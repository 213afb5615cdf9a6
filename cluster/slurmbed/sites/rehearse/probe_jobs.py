"""Run a job on the model and wait for it, or raise `JobFailed` with the cause."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from slurmbed.actions.jobs import Job
from slurmbed.actions.jobs.prognosis import last_words, representative
from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base.errors import CommandError, WaitError, WaitTimeout
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.slurm.records import Record
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.reader import Site
from slurmbed.sites.rehearse import health, refusals
from slurmbed.sites.rehearse.checks import JobFailed, complaint
from slurmbed.slurm_text.messages import Phrase

PROBE, MEMORY, ROLL_CALL = (
    (files(__package__) / name).read_text() for name in ("probe.sh", "memory.sh", "roll-call.sh")
)


@dataclass(frozen=True)
class OpenPartition:
    """A partition, with the options by which a job was seen to get through it."""

    access: PartitionAccess
    options: tuple[str, ...]


class ProbeJobs:
    def __init__(self, handle: Handle, site: Site, timeout: float) -> None:
        self.cluster, self.slurm, self.timeout = over(handle), handle.deployment.slurm, timeout
        self._deployment, self._site = handle.deployment, site

    def in_service(self, nodes: Sequence[str]) -> list[str]:
        out = health.out_of_service(self.slurm)
        return [node for node in nodes if node not in out]

    def run(
        self, script: str, options: Sequence[str], nodes: Sequence[str], on: str = "submit"
    ) -> Job:
        """Return the job once it has completed. It fails early if all of `nodes` go down."""
        try:
            # After a failed prolog, a requeued job would wait for minutes to fail again.
            job = self.cluster.sbatch(script, "--no-requeue", *options, on=on)
        except CommandError as error:
            raise self._refusal(complaint(error)) from None
        parts: Sequence[Record] = ()

        def completed() -> Job | NotYet:
            nonlocal parts
            try:
                return job.wait("COMPLETED", timeout=5)
            except WaitError as error:
                parts = error.jobs
                if not isinstance(error, WaitTimeout):
                    raise
                if not self.in_service(nodes):
                    raise WaitError("all its nodes went out of service") from None
                # An array's tasks wait at a limit for each other. A roll call would for ever.
                if script is ROLL_CALL and refusals.cause(self._site, "", parts) == "limit":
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
            reasons = (part.description or part.reason for part in parts)
            raise JobFailed(str(error), cause, "\n".join([*reasons, said]), parts) from None
        return job

    def tasks(
        self, partition: OpenPartition, count: int, *options: str, script: str = PROBE
    ) -> list[dict[str, str]]:
        """Run a probe of at least `count` tasks, and return what each of them saw."""
        access = partition.access
        output = self.run(script, [*partition.options, *options], access.nodes, access.on).output
        lines = re.findall(r"(?m)^task (.*)", output)
        seen = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]
        expect(len(seen) >= count, f"{len(seen)} of its {count} tasks ran", output)
        return seen

    def shell(self, argv: Sequence[str], on: str) -> str:
        """Get a shell from a command on a terminal, and return the name of its node."""
        with self.cluster.terminal(argv, on=on) as terminal:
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

    def _refusal(self, said: str) -> JobFailed:
        return JobFailed(said, refusals.cause(self._site, said, ()) or "refused", said)


def expect(holds: bool, otherwise: str, seen: object) -> None:
    if not holds:
        raise WaitError(f"the job completed, but {otherwise}: {seen}")
