"""The checks that a rehearsal makes on the model, one at a time so that no job preempts another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from slurmbed.api.handle import Handle
from slurmbed.base.text import decode
from slurmbed.model.plan.model import USER
from slurmbed.model.site import gres
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.reader import Site
from slurmbed.sites.rehearse import health, obstacles, roll_call
from slurmbed.sites.rehearse.checks import Check, JobFailed, Skip, run_check
from slurmbed.sites.rehearse.probe_jobs import MEMORY, OpenPartition, ProbeJobs, expect
from slurmbed.sites.rehearse.ways_in import ways_in

# A check, and the partition to look in if it failed.
Result = tuple[Check, PartitionAccess | None]

_RESERVATION = "rehearsal"
_EXCUSES = {"limit": "the site's limits forbid it", "policy": "the site's policy refuses it"}


class Probes:
    """Every job gets `options` as well."""

    def __init__(
        self, handle: Handle, site: Site, model: ScaleModel, options: Sequence[str], timeout: float
    ) -> None:
        self._jobs = ProbeJobs(handle, site, timeout)
        self._site, self._model, self._options = site, model, options
        self._open: list[OpenPartition] = []

    def checks(self) -> Iterator[Result]:
        yield from self._partitions()
        site, every, in_service = self._site, self._open, self._jobs.in_service
        wide = [partition for partition in every if len(in_service(partition.access.nodes)) > 1]
        several = [p for p in wide if p.access.partition.number("maxnodes", 2) > 1]
        narrow = Skip("no partition runs two nodes")
        yield self._first("multi-node step", several, self._multi_node, narrow)
        scheduler, parameters = site.value("schedulertype"), site.value("schedulerparameters")
        if "builtin" in scheduler or "bf_interval=-1" in parameters:
            yield Check("het job", "skipped", "only the backfill scheduler starts them"), None
        else:
            single = [partition for partition in wide if partition.access.least_nodes == 1]
            yield self._first("het job", single, self._het, narrow)
        if site.value("maxarraysize") in ("0", "1"):
            yield Check("array", "skipped", "MaxArraySize allows none"), None
        else:
            yield self._first("array", every, self._array)
        yield self._first("interactive step", every, self._interactive)
        for node in self._model.gpu_nodes:
            holding = [p for p in every if node in in_service(p.access.nodes)]
            none = Skip(f"no partition that works has {node} in service", untried=True)
            yield self._first(f"GPU job on {node}", holding, partial(self._gpu_job, node), none)

    def open_partition(self) -> OpenPartition | None:
        """Try the partitions until one runs a job, and return that."""
        return next((self._open[0] for _ in self._partitions() if self._open), None)

    def memory_check(self) -> Result:
        """See that the limits of cgroup.conf leave a job the memory that it asked for."""

        def run(partition: OpenPartition) -> str:
            access, options = partition.access, ("--mem=512", *partition.options)
            try:
                job = self._jobs.run(MEMORY, options, access.nodes, access.on)
            except JobFailed as error:
                if error.jobs:
                    raise
                raise Skip(f"the site's limits give no job 512 MB: {error}", untried=True) from None
            return f"a job used 64 of its 512 MB on {','.join(job.nodes)}"

        return self._first("memory limit", self._open, run)

    def every_node(self) -> Result:
        return roll_call.every_node(self._jobs, self._model.nodes, self._open)

    def script(self, name: str, text: bytes) -> Check:
        """Run a user's own script with its own options."""

        def run() -> str:
            job = self._jobs.run(decode(text), self._options, self._model.nodes)
            return f"ran on {','.join(job.nodes)}"

        return run_check(f"job {name}", run)

    def _partitions(self) -> Iterator[Result]:
        layout = self._model.site.layout
        for access in sorted(self._model.access, key=lambda a: a.name != layout.default_partition):
            name = f"partition {access.name}"
            if obstacle := obstacles.find(layout, access):
                check = Check(name, "skipped", obstacle.why, untried=obstacle.untried)
            elif nodes := self._jobs.in_service(access.nodes):
                enter = self._enter_reserved if access.partition.is_on("reqresv") else self._enter
                check = _excused(run_check(name, partial(enter, access, nodes)), "policy")
            else:
                check = Check(name, "failed", "none of its nodes is in service")
            yield replace(check, kind="partition"), access

    def _enter(self, access: PartitionAccess, nodes: Sequence[str], *needed: str) -> str:
        """Find the options with which a partition runs a job. It is open if none is `needed`."""
        gpus = any(gres.has_gpus(self._model.site.layout.nodes[node]) for node in nodes)
        least, held = access.least_nodes, ""
        ways = ways_in(access.name, access.account, access.qos, least, gpus=gpus)
        for way in ways:
            first, *rest = (f"--{key}={value}" for key, value in way.items() if value)
            partition = OpenPartition(access, (first, *needed, *rest, *self._options))
            try:
                seen = self._jobs.tasks(partition, least)
                break
            except JobFailed as error:
                if not error.turned_away or way is ways[-1]:
                    raise
                if way is ways[0] and any(job.reason == "PartitionTimeLimit" for job in error.jobs):
                    held = "; without --time a job gets more than MaxTime, and never starts"
        if not needed:
            self._open.append(partition)
        return f"ran on {_hosts(seen)} with {' '.join(partition.options)}{held}"

    def _enter_reserved(self, access: PartitionAccess, nodes: Sequence[str]) -> str:
        name, jobs = f"ReservationName={_RESERVATION}", self._jobs
        settings = [name, f"Users={USER}", f"Nodes={','.join(nodes)}", "Flags=IGNORE_JOBS"]
        jobs.slurm.do(
            "scontrol", "create", "reservation", *settings, "StartTime=now", "Duration=60"
        )
        try:
            return self._enter(access, nodes, f"--reservation={_RESERVATION}")
        finally:
            health.await_epilogs(jobs.slurm, jobs.timeout)
            jobs.cluster.run(["scontrol", "delete", name], user="root")

    def _first(
        self,
        name: str,
        partitions: Sequence[OpenPartition],
        action: Callable[[OpenPartition], str],
        without: Skip | None = None,
    ) -> Result:
        """Try one partition after another, while the site's limits or policy refuse the job."""
        skip = without if without and self._open else Skip("no partition runs a job")
        check = Check(name, "skipped", str(skip), untried=skip.untried)
        for partition in partitions:
            access = partition.access
            if not self._jobs.in_service(access.nodes):
                check = Check(name, "skipped", f"the nodes of {access.name} are out of service")
                continue
            check = _excused(run_check(name, partial(action, partition)), "limit", "policy")
            if check.outcome != "skipped":
                return check, access
        return check, None

    def _multi_node(self, partition: OpenPartition) -> str:
        count = max(2, partition.access.least_nodes)
        seen = self._jobs.tasks(partition, count, f"--nodes={count}", "--ntasks-per-node=1")
        expect(len({task["host"] for task in seen}) == count, "its tasks shared a node", seen)
        return f"ran on {_hosts(seen)}"

    def _het(self, partition: OpenPartition) -> str:
        seen = self._jobs.tasks(partition, 2, "--ntasks=1", ":", *partition.options, "--ntasks=1")
        expect(all(task["het"] == "2" for task in seen), "it did not have two components", seen)
        return f"ran on {_hosts(seen)}"

    def _array(self, partition: OpenPartition) -> str:
        seen = self._jobs.tasks(partition, 2 * partition.access.least_nodes, "--array=0-1")
        expect({task["index"] for task in seen} == {"0", "1"}, "a task is missing", seen)
        return f"two tasks ran on {_hosts(seen)}"

    def _gpu_job(self, node: str, partition: OpenPartition) -> str:
        least = partition.access.least_nodes
        seen = self._jobs.tasks(partition, least, f"--nodelist={node}", "--gres=gpu:1")
        expect(all(task["gpus"] for task in seen), "its step was given no GPU", seen)
        return f"got GPU {seen[0]['gpus']}"

    def _interactive(self, partition: OpenPartition) -> str:
        options, on = partition.options, partition.access.on
        if "use_interactive_step" in self._site.value("launchparameters").lower():
            return f"salloc gave a shell on {self._jobs.shell(['salloc', *options], on)}"
        node = self._jobs.shell(["srun", *options, "--pty", "bash"], on)
        return f"srun --pty gave a shell on {node}"


def _excused(check: Check, *causes: str) -> Check:
    """Return a check as skipped if it failed for one of these causes, which are no faults."""
    if check.cause not in causes:
        return check
    why = _EXCUSES[check.cause]
    return replace(check, outcome="skipped", detail=f"{why}: {check.detail}", untried=True)


def _hosts(seen: list[dict[str, str]]) -> str:
    return ",".join(sorted({task["host"] for task in seen}))
