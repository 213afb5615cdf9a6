"""The checks that a rehearsal makes on the model, one at a time so that no job preempts another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from slurmbed.api.handle import Handle
from slurmbed.base.text import decode
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import find
from slurmbed.sites.controller.sides import SiteRunOptions
from slurmbed.sites.rehearse import job_options
from slurmbed.sites.rehearse.checks import Check, JobFailed, Skip
from slurmbed.sites.rehearse.probing import roll_call
from slurmbed.sites.rehearse.probing.coverage import Coverage, Result
from slurmbed.sites.rehearse.probing.partitions import PartitionProbes, excused, hosts
from slurmbed.sites.rehearse.probing.probe_jobs import MEMORY, OpenPartition, ProbeJobs, expect

_Probe = Callable[[OpenPartition], str]


class Probes:
    """The checks of one round of the model. What `earlier` rounds have settled is not repeated."""

    def __init__(
        self,
        handle: Handle,
        site: Site,
        model: ScaleModel,
        options: SiteRunOptions,
        earlier: Coverage,
    ) -> None:
        self._jobs = ProbeJobs(handle, site, options)
        self._site, self._model, self._options, self._earlier = site, model, options, earlier
        self.partitions = PartitionProbes(self._jobs, site, model, options)
        self._open = self.partitions.open

    def checks(self, *, cgroups: bool) -> Iterator[Result]:
        """Run all but the user's own jobs. With `cgroups`, the site's cgroup.conf is in force."""
        self._jobs.make_folders()
        fresh = self._fresh_nodes()
        yield from self._partitions(fresh)
        yield from self._kinds_of_job()
        for node in self._model.gpu_nodes:
            if self.partitions.shapes.kind(node) in map(self.partitions.shapes.kind, fresh):
                check, access = self._on_node(f"GPU job on {node}", node, self._gpu_job)
                yield replace(check, kind="gpu"), access
        if cgroups and find(self._site.pairs("cgroup.conf"), "constrainramspace"):
            yield from self._first("memory limit", self._open, self._memory)
        if self._options.every_node:
            yield roll_call.every_node(
                self._jobs, self._model.nodes, self._open, self.partitions.stalls
            )
            return
        kind = self.partitions.shapes.kind
        for node in fresh:
            if kind(node) not in map(kind, self._jobs.used) and self._holding(node):
                yield self._on_node(f"job on {node}", node, self._node_job)

    def scripts(self) -> Iterator[Result]:
        """Run the user's own scripts with their own options."""

        def run(text: bytes) -> str:
            job = self._jobs.run(decode(text), self._options.job_options)
            return f"ran on {','.join(job.nodes)}"

        for name, text in self._options.jobs.items():
            if not self._earlier.has_settled(f"job {name}"):
                yield self.partitions.stalls.check(f"job {name}", partial(run, text)), None

    def _fresh_nodes(self) -> list[str]:
        """Return one node of each kind that no earlier round has had."""
        kind = self.partitions.shapes.kind
        known = {*map(kind, self._earlier.nodes)}
        firsts = {kind(node): node for node in reversed(self._model.nodes)}
        return sorted(node for key, node in firsts.items() if key not in known)

    def _partitions(self, fresh: Sequence[str]) -> Iterator[Result]:
        """Try the partitions that are still untried, and open those that other checks need."""
        earlier = self._earlier
        for access in self.partitions.in_order():
            if not earlier.has_settled(f"partition {access.name}"):
                yield self.partitions.check(access, earlier.nodes)
                continue
            for_node = any(node in access.nodes and not self._holding(node) for node in fresh)
            for_step = earlier.lacks_pair and not self._pairs() and self.partitions.pair(access)
            if earlier.passed(f"partition {access.name}") and (for_node or for_step):
                check, _ = self.partitions.check(access)
                # Its jobs have run on other nodes, so these may be too small for them.
                if check.doubt or (check.outcome == "failed" and check.cause != "refused"):
                    yield check, access

    def _kinds_of_job(self) -> Iterator[Result]:
        site, in_service = self._site, self._jobs.in_service
        narrow = Skip("no partition runs two nodes")
        for check, access in self._first("multi-node step", self._pairs(), self._wide, narrow):
            yield replace(check, kind="multi-node"), access
        scheduler, parameters = site.value("schedulertype"), site.value("schedulerparameters")
        if "builtin" in scheduler or "bf_interval=-1" in parameters:
            yield Check("het job", "skipped", "only the backfill scheduler starts them"), None
        else:
            single = [p for p in self._open if not p.is_sized and in_service(p.access.nodes)[1:]]
            yield from self._first("het job", single, self._het, narrow)
        if site.value("maxarraysize") in ("0", "1"):
            yield Check("array", "skipped", "MaxArraySize allows none"), None
        else:
            yield from self._first("array", self._open, self._array)
        yield from self._first("interactive step", self._open, self._interactive)

    def _pairs(self) -> list[OpenPartition]:
        return [partition for partition in self._open if self.partitions.pair(partition.access)]

    def _holding(self, node: str) -> list[OpenPartition]:
        return [partition for partition in self._open if node in partition.access.nodes]

    def _on_node(self, name: str, node: str, probe: Callable[[str, OpenPartition], str]) -> Result:
        holding = self._holding(node) if self._jobs.in_service([node]) else []
        none = Skip(f"no partition that works has {node} in service", untried=True)
        return self._in_turn(name, holding, partial(probe, node), none)

    def _first(
        self,
        name: str,
        partitions: Sequence[OpenPartition],
        probe: _Probe,
        without: Skip | None = None,
    ) -> Iterator[Result]:
        if not self._earlier.has_settled(name):
            yield self._in_turn(name, partitions, probe, without)

    def _in_turn(
        self, name: str, partitions: Sequence[OpenPartition], probe: _Probe, without: Skip | None
    ) -> Result:
        """Try one partition after another, while the site's limits or policy refuse the job."""
        skip = without if without and self._open else Skip("no partition runs a job")
        check = Check(name, "skipped", str(skip), untried=skip.untried)
        last: PartitionAccess | None = None
        for partition in sorted(partitions, key=lambda p: (p.access.privileged, p.derived)):
            last = partition.access
            if not self._jobs.in_service(last.nodes):
                check = Check(name, "skipped", f"the nodes of {last.name} are out of service")
                continue
            check = self.partitions.stalls.check(name, partial(probe, partition))
            check = excused(check, anything=partition.derived or last.privileged)
            if check.outcome != "skipped" or check.doubt:
                break
        return check, last

    def _wide(self, partition: OpenPartition) -> str:
        count = max(2, int(partition.way.get("nodes") or 1))
        seen = self._jobs.tasks(partition, count, f"--nodes={count}", "--ntasks-per-node=1")
        expect(len({task["host"] for task in seen}) == count, "its tasks shared a node", seen)
        return f"ran on {hosts(seen)}"

    def _het(self, partition: OpenPartition) -> str:
        again = job_options.without_batch(partition.options)
        seen = self._jobs.tasks(partition, 2, "--ntasks=1", ":", *again, "--ntasks=1")
        expect(all(task["het"] == "2" for task in seen), "it did not have two components", seen)
        return f"ran on {hosts(seen)}"

    def _array(self, partition: OpenPartition) -> str:
        seen = self._jobs.tasks(partition, 2 * partition.access.least_nodes, "--array=0-1")
        expect({task["index"] for task in seen} == {"0", "1"}, "a task is missing", seen)
        return f"two tasks ran on {hosts(seen)}"

    def _memory(self, partition: OpenPartition) -> str:
        """See that the limits of cgroup.conf leave a job the memory that it asked for."""
        try:
            job = self._jobs.run(MEMORY, [*partition.options, "--mem=512"], partition.access)
        except JobFailed as error:
            if not error.turned_away:
                raise
            raise Skip(f"the site's limits give no job 512 MB: {error}", untried=True) from None
        return f"a job used 64 of its 512 MB on {','.join(job.nodes)}"

    def _node_job(self, node: str, partition: OpenPartition) -> str:
        try:
            self._jobs.tasks(partition, 1, f"--nodelist={node}")
        except JobFailed as error:
            if error.cause != "refused":
                raise
            raise Skip(f"it is in service, but an ordinary job does not fit it: {error}") from None
        return f"ran in the partition {partition.access.name}"

    def _gpu_job(self, node: str, partition: OpenPartition) -> str:
        def run(way_in: OpenPartition) -> str:
            if not (gres := way_in.way.get("gres") or "").startswith("gpu"):
                raise JobFailed("this way asks for no GPU", "refused", "")
            seen = self._jobs.tasks(way_in, 1, f"--nodelist={node}", f"--gres={gres}")
            expect(all(task["gpus"] for task in seen), "its step was given no GPU", seen)
            return f"got GPU {seen[0]['gpus']}"

        ways = [{**partition.way, "gres": "gpu:1"}]
        return self.partitions.entry.find(partition.access, ways, run)[1]

    def _interactive(self, partition: OpenPartition) -> str:
        options, access = job_options.without_batch(partition.options), partition.access
        if "use_interactive_step" in self._site.value("launchparameters").lower():
            return f"salloc gave a shell on {self._jobs.shell(['salloc', *options], access)}"
        node = self._jobs.shell(["srun", *options, "--pty", "bash"], access)
        return f"srun --pty gave a shell on {node}"
