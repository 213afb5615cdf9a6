"""Run a job in each partition of the model, and keep the ways in that worked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from slurmbed.model.site import gres, ranges, sample
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.privacy import is_private
from slurmbed.model.site.reader import Site
from slurmbed.sites.controller.sides import SiteRunOptions
from slurmbed.sites.rehearse.checks import Check, JobFailed
from slurmbed.sites.rehearse.probing import health, obstacles
from slurmbed.sites.rehearse.probing.coverage import Result
from slurmbed.sites.rehearse.probing.entry import Entry
from slurmbed.sites.rehearse.probing.probe_jobs import OpenPartition, ProbeJobs
from slurmbed.sites.rehearse.probing.stalls import Stalls
from slurmbed.sites.rehearse.requests.ways_in import ways_in

_RESERVATION = "rehearsal"
_EXCUSES = {
    "limit": "the site's limits forbid it",
    "policy": "the site's policy refuses it",
    "unknown name": "the site's policy gives it an account or a QOS that the model lacks",
    "refused": "Slurm refuses it",
}


class PartitionProbes:
    """Tries partitions. `open` has each that ran a job, with its way in."""

    def __init__(
        self, jobs: ProbeJobs, site: Site, model: ScaleModel, options: SiteRunOptions
    ) -> None:
        self._jobs, self._model, self._layout = jobs, model, model.site.layout
        self.entry, self.stalls = Entry(jobs, site, options), Stalls(jobs.cluster, jobs.timeout)
        self._site, self.shapes = site, sample.Shapes(model.site)
        self.open: list[OpenPartition] = []

    def in_order(self) -> list[PartitionAccess]:
        """Return the partitions, the default first."""
        return sorted(self._model.access, key=lambda a: a.name != self._layout.default_partition)

    def pair(self, access: PartitionAccess) -> list[str]:
        """Return two nodes in service that one job of a partition may have, or its MinNodes."""
        if access.partition.number("maxnodes", 2) < 2 or len(access.nodes) < 2:
            return []
        together = self.shapes.islands.largest(access.name, self._jobs.in_service(access.nodes))
        return together[: max(2, access.least_nodes)] if together[1:] else []

    @contextmanager
    def lending_nodes(self) -> Iterator[None]:
        """Give this round's nodes to the partitions that have none, if a policy may move jobs.

        Slurm would refuse a job that is moved there, and not say that it was.
        """
        empty = [
            access.name
            for access in self._model.access
            if self._jobs.policies and not access.nodes and not obstacles.find(self._layout, access)
        ]

        def give(nodes: Sequence[str]) -> None:
            for name in empty:
                settings = f"PartitionName={name}", f"Nodes={ranges.collect(nodes)}"
                self._jobs.slurm.do("scontrol", "update", *settings)

        give(self._model.nodes)
        yield
        if empty:
            health.await_epilogs(self._jobs.slurm, self._jobs.timeout)
        give(())

    def check(self, access: PartitionAccess, ran: Sequence[str] = ()) -> Result:
        """Try a partition. The nodes that `ran` in earlier rounds have had their turn."""
        name = f"partition {access.name}"
        left_out = Check(
            name, "skipped", "the model lacks its hosts", untried=True, cause="left out"
        )
        if obstacle := obstacles.find(self._layout, access):
            check = Check(name, "skipped", obstacle.why)
        elif not access.nodes or not access.on:
            check = left_out
        elif nodes := self._jobs.in_service(access.nodes):
            check = self.stalls.check(name, partial(self._enter, access, nodes))
            if check.cause == "refused" and self._lacks_nodes(access, ran):
                check = left_out
            check = excused(check, anything=access.privileged)
        else:
            check = Check(name, "failed", "none of its nodes is in service")
        return replace(check, kind="partition"), access

    def _lacks_nodes(self, access: PartitionAccess, ran: Sequence[str]) -> bool:
        """Say whether nodes that the model has left out may take a job that these cannot."""
        shapes, name = self.shapes, access.name
        members = [node for node in self._layout.members[name] if node not in self._layout.unusable]
        here, there = (
            len(shapes.islands.largest(name, nodes)) for nodes in (access.nodes, members)
        )
        tried = {shapes.kind(node) for node in {*access.nodes, *ran} & {*members}}
        return here < access.least_nodes <= there or not tried.issuperset(map(shapes.kind, members))

    def _enter(self, access: PartitionAccess, nodes: Sequence[str]) -> str:
        """Find the options with which a partition runs a job."""
        gpus = any(gres.has_gpus(self._layout.nodes[node]) for node in nodes)
        least, held, moves = access.least_nodes, "", False
        account = None if access.privileged else access.account
        ways = ways_in(access.name, account, access.qos, least, gpus=gpus)

        def run(partition: OpenPartition) -> str:
            nonlocal held, moves
            if moves:
                self._require_stay(partition)
            try:
                seen = self._jobs.tasks(partition, least)
            except JobFailed as error:
                too_long = any(job.reason == "PartitionTimeLimit" for job in error.jobs)
                if too_long and not partition.way.get("time"):
                    held = "; without --time a job gets more than MaxTime, and never starts"
                raise
            if seen[0]["partition"] != access.name and self._jobs.policies:
                moves = True
                self._require_stay(partition)
            return hosts(seen)

        if access.partition.is_on("reqresv"):
            with self._reserved(access, nodes):
                reserved = [way | {"reservation": _RESERVATION} for way in ways]
                partition, ran = self.entry.find(access, reserved, run)
        else:
            partition, ran = self.entry.find(access, ways, run)
            self.open.append(partition)
        who = " as root" if access.privileged else ""
        given = " ".join(partition.options)
        if partition.derived and any(is_private(self._site, name) for name in self._jobs.policies):
            given = "options that come from a private script"
        return f"ran{who} on {ran} with {given}{held}"

    def _require_stay(self, partition: OpenPartition) -> None:
        """Raise if the site's policy sends the job to another partition."""
        if partition.access.name not in (names := self._jobs.destinations(partition)):
            moved = f"the job is moved to {','.join(names)}"
            raise JobFailed(moved, "policy", moved)

    @contextmanager
    def _reserved(self, access: PartitionAccess, nodes: Sequence[str]) -> Iterator[None]:
        name, jobs = f"ReservationName={_RESERVATION}", self._jobs
        settings = [name, f"Users={access.user}", f"Nodes={','.join(nodes)}", "Flags=IGNORE_JOBS"]
        jobs.slurm.do(
            "scontrol", "create", "reservation", *settings, "StartTime=now", "Duration=60"
        )
        try:
            yield
        finally:
            health.await_epilogs(jobs.slurm, jobs.timeout)
            jobs.cluster.run(["scontrol", "delete", name], user="root")


def excused(check: Check, *, anything: bool = False) -> Check:
    """Return a check as skipped if the site's policy or limits turned its job away.

    With `anything`, any other refusal by Slurm counts as well.
    """
    if check.cause not in _EXCUSES or (check.cause == "refused" and not anything):
        return check
    detail = f"{_EXCUSES[check.cause]}: {check.detail}"
    return replace(check, outcome="skipped", detail=detail, untried=True)


def hosts(seen: list[dict[str, str]]) -> str:
    return ",".join(sorted({task["host"] for task in seen}))
