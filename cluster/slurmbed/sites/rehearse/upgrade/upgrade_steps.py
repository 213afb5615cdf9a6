"""A rolling upgrade of a running model, and the checks of what lives through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files

from slurmbed.actions.jobs import Job
from slurmbed.actions.upgrade import prepare
from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base.errors import SlurmbedError, WaitError, WaitTimeout
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.model.plan.model import USER
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse import job_options
from slurmbed.sites.rehearse.checks import Check, Skip
from slurmbed.sites.rehearse.probing.stalls import Stalls, attempt
from slurmbed.slurm_text import records
from slurmbed.slurm_text.states import in_service

_LONG_JOB = (files(__package__) / "upgrade.sh").read_text()
_SHORT_JOB = "#!/bin/sh\nsrun printenv SLURMD_NODENAME"
# Slurm replaces the reason of a drain if it finds a fault of its own.
_REASON = "upgrade"
_SERVERS = ("database", "controller", "node")
_RECORD = "JobID,JobName,User,Account,Partition,QOS,State,ExitCode,Submit,Start,End,NodeList"
_ASSOCIATION = "Cluster,Account,User,Partition,QOS,DefaultQOS,Share,MaxJobs,MaxWall,GrpTRES"


@dataclass(frozen=True)
class Sender:
    """How jobs get in. One job can have the `pair` of nodes; `prepare` readies a new host."""

    options: Sequence[str] = ()
    on: str = "submit"
    user: str = USER
    pair: Sequence[str] = ()
    prepare: Callable[[], None] = lambda: None


def rehearse_upgrade(
    handle: Handle, to: str, sender: Sender, timeout: float = 120
) -> tuple[list[Check], list[Finding]]:
    """Upgrade every host in Slurm's order. Return what survived, and what to beware of.

    It ends at the first host that does not come back. If the machine was too slow, it raises.
    """
    prepare(handle.deployment, to)
    return _Upgrade(handle, to, sender, timeout).run()


class _Upgrade:
    def __init__(self, handle: Handle, to: str, sender: Sender, timeout: float) -> None:
        self._cluster, self._plan, self._to = over(handle), handle.deployment.plan, to
        self._deployment, self._sender, self._timeout = handle.deployment, sender, timeout
        self._on, self._pair = sender.on, sender.pair
        self._checks: list[Check] = []
        self._findings: list[Finding] = []
        self._jobs: list[Job] = []

    def run(self) -> tuple[list[Check], list[Finding]]:
        try:
            self._proceed()
        finally:
            if "failed" in (check.outcome for check in self._checks) and self._jobs:
                ids = " ".join(str(job.id) for job in self._jobs)
                self._cluster.run(f"timeout 20 scancel --quiet {ids}", on=self._on, user="root")
        why = "a node is drained and then installed anew, so no step meets a newer slurmd"
        unrehearsed = Check("upgrade: slurmd under a running job", "skipped", f"unrehearsed: {why}")
        return [*self._checks, unrehearsed], self._findings

    def _proceed(self) -> None:
        plan = self._plan
        if not (
            self._try("jobs before it", self._start_jobs)
            and self._try("slurmdbd", lambda: self._upgrade(plan.named("database")))
            and self._try("controller", lambda: self._upgrade(plan.named("controller")))
        ):
            return
        # The long job's nodes go last, so that it runs on while others are upgraded.
        free = [node for node in plan.named("node") if node not in self._busy]
        if free and not self._try("idle nodes", lambda: self._upgrade(free)):
            return
        if not self._try("a running job survives", self._finish_long_job):
            self._cluster.run(["scancel", str(self._long.id)], on=self._on, user="root")
        self._try("steps run on mixed versions", self._mixed_steps)
        rest = [name for name, host in plan.hosts.items() if host.role not in _SERVERS]
        if not (
            self._try("the running job's nodes", lambda: self._upgrade(self._busy))
            and self._try("submit hosts", lambda: self._upgrade(rest))
        ):
            return
        self._try("a queued job survives", self._run_queued_job)
        self._try("accounting records survive", self._compare_records)
        self._try("a new job runs", lambda: f"ran on {self._finish(self._submit(_SHORT_JOB))}")

    def _try(self, name: str, action: Callable[[], str]) -> bool:
        """Run a step as a check, and say whether the upgrade can go on."""
        self._checks.append(check := attempt(f"upgrade: {name}", action, SlurmbedError))
        # A step cannot be taken twice, so only a whole new rehearsal can try it again.
        if check.cause == "timeout" and not Stalls(self._cluster, self._timeout).time_is_ample():
            raise WaitTimeout(f"{check.name}: too little time on this machine: {check.detail}")
        return check.outcome != "failed"

    def _start_jobs(self) -> str:
        self._done = self._submit(_SHORT_JOB)
        self._finish(self._done)
        self._records = self._await_records() if self._plan.named("database") else None
        self._queued = self._submit(_SHORT_JOB, "--hold")
        place = [f"--nodelist={self._pair[1]}"] if self._pair else []
        self._long = self._submit(_LONG_JOB, "--no-requeue", *place)
        self._long.wait_step(0, self._timeout)
        # The way in may give it one minute. If the site's policy refuses more, that may still do.
        longer = ["scontrol", "update", f"JobId={self._long.id}", "TimeLimit=60"]
        self._cluster.run(longer, on=self._on, user="root")
        self._lines(f"until [ -e ~{USER}/upgrade.{self._long.id}.began ]; do sleep 0.1; done")
        self._busy = self._long.nodes
        return (
            f"job {self._done.id} has ended, job {self._queued.id} is queued, and job "
            f"{self._long.id} runs on {','.join(self._busy)}"
        )

    def _upgrade(self, hosts: Sequence[str]) -> str:
        if not hosts:
            raise Skip("the model has none")
        cluster, resumed = self._cluster, []
        for host in hosts:
            node = cluster.node(host) if host in cluster.nodes else None
            # A node that the site itself took out of service stays out.
            ours = node is not None and in_service(node.state)
            if node and ours:
                node.drain(_REASON)
                node.wait("DRAINED", self._timeout)
            if self._deployment.plan.hosts[host].slurm != self._to:
                cluster.upgrade(host, self._to)
                self._sender.prepare()
            if node and ours:
                if "INVALID_REG" in node.state or not node.reason.startswith(_REASON):
                    raise WaitError(f"{host} is {node.state} on the new Slurm: {node.reason}")
                node.resume()
                resumed.append(node)
        for node in resumed:
            # One that Slurm has powered down stays so until it gets a job.
            if "POWER" not in node.state:
                node.wait("IDLE", self._timeout)
        return f"{', '.join(hosts)} now on Slurm {cluster.versions[hosts[0]]}"

    def _finish_long_job(self) -> str:
        job = self._long
        if (state := job.state) != "RUNNING":
            raise WaitError(f"job {job.id} is {state}, and should still run")
        self._await_registration()
        self._lines(f"touch ~{USER}/upgrade.{job.id}.end")
        self._finish(job)
        return f"job {job.id} kept its step on the old {','.join(self._busy)}, and started another"

    def _await_registration(self) -> None:
        """Wait until the running job's nodes have registered with the new controller.

        Any slurmctld that starts takes a busy node for down until then, some seconds later. It
        defers a step there, and srun asks again only after SlurmctldTimeout.
        """

        def probe() -> NotYet | None:
            shown = self._lines(["scontrol", "show", "node", ",".join(self._busy)], "root")
            nodes = records.blocks("\n".join(shown), "NodeName")
            late = [node["NodeName"] for node in nodes if node["SlurmdStartTime"] == "None"]
            return NotYet(", ".join(late)) if late else None

        wait_for("the running job's nodes to register", probe, self._timeout)

    def _mixed_steps(self) -> str:
        if not self._pair:
            self._step(self._busy)
            why = "no job had two nodes; the old srun and slurmd ran a step on one"
            raise Skip(why)
        if self._pair[0] in self._busy:
            self._upgrade(self._pair[:1])
        self._step(self._pair)
        versions = self._cluster.versions
        listed = " and ".join(f"{node} ({versions[node]})" for node in self._pair)
        # The script runs on the first node, so there a new srun meets an old slurmd. Slurm does
        # not promise that this works, and no setting of the site's decides it.
        job = self._submit(_SHORT_JOB, *spanning(self._pair)).wait(timeout=self._timeout)
        if job.state != "COMPLETED":
            said = job.output.partition("\n")[0]
            message = f"during the upgrade, a batch job's srun failed across {listed}: {said}"
            fix = "Keep each job on nodes of one version: upgrade a partition at a time."
            self._findings.append(Finding("warning", "slurm.conf", None, message, fix))
        return f"the submit host's srun ran a step on {listed}"

    def _run_queued_job(self) -> str:
        job = self._queued
        if (state := job.state) != "PENDING":
            raise WaitError(f"job {job.id} is {state}, and should still be queued")
        job.release(user="root")
        return f"job {job.id}, submitted to the old version, ran on {self._finish(job)}"

    def _compare_records(self) -> str:
        if self._records is None:
            raise Skip("the model has no accounting")
        if lost := sorted(set(self._records) - set(self._await_records())):
            raise WaitError(f"the database no longer has: {'; '.join(lost[:5])}")
        self._await_record(self._long)
        return (
            f"job {self._done.id} and the associations are unchanged, and job {self._long.id}, "
            "which ran throughout, is recorded"
        )

    def _await_records(self) -> list[str]:
        argv = ["sacctmgr", "-nP", "list", "associations", f"format={_ASSOCIATION}"]
        return [*self._await_record(self._done), *self._lines(argv, "root")]

    def _await_record(self, job: Job) -> list[str]:
        def probe() -> list[str] | NotYet:
            lines = self._lines(["sacct", "-nP", f"--jobs={job.id}", f"--format={_RECORD}"], "root")
            ended = lines and all("|COMPLETED|" in line for line in lines)
            # A step's record can come first, and a stand-in for the job's is then made up.
            ended = ended and not lines[0].startswith(f"{job.id}|allocation|")
            return lines if ended else NotYet("; ".join(lines) or "no record")

        return wait_for(f"the accounting record of job {job.id}", probe, self._timeout)

    def _lines(self, command: str | Sequence[str], user: str = "") -> list[str]:
        user = user or self._sender.user
        done = self._cluster.run(command, on=self._on, user=user, timeout=self._timeout, check=True)
        return str(done.stdout).splitlines()

    def _step(self, nodes: Sequence[str]) -> None:
        options = job_options.without_batch(self._sender.options)
        ran = self._lines(["srun", *options, *spanning(nodes), "printenv", "SLURMD_NODENAME"])
        if not set(nodes) <= set(ran):
            raise WaitError(f"a step on {','.join(nodes)} printed only {ran}")

    def _submit(self, script: str, *extra: str) -> Job:
        sender = self._sender
        job = self._cluster.sbatch(script, *sender.options, *extra, on=self._on, user=sender.user)
        self._jobs.append(job)
        return job

    def _finish(self, job: Job) -> str:
        return ",".join(job.wait("COMPLETED", self._timeout).nodes)


def spanning(nodes: Sequence[str]) -> list[str]:
    return [f"--nodes={len(nodes)}", f"--nodelist={','.join(nodes)}"]
