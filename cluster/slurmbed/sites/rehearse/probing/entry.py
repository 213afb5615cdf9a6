"""Send a probe in one way after another, until the site's policy and limits let it run."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from slurmbed.model.site import gres
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.reader import Site
from slurmbed.sites.controller.sides import SiteRunOptions
from slurmbed.sites.rehearse.checks import JobFailed
from slurmbed.sites.rehearse.probing.grants import Grants
from slurmbed.sites.rehearse.probing.probe_jobs import OpenPartition, ProbeJobs
from slurmbed.sites.rehearse.requests import policy
from slurmbed.sites.rehearse.requests.limits import Limit
from slurmbed.sites.rehearse.requests.policy import Case, Options
from slurmbed.sites.rehearse.requests.ways_in import WaySearch, demands, in_folders
from slurmbed.slurm_text.tres import amounts

# A refusal comes at once, but it takes seconds to see that a job is held for good.
_MOST_HELD = 8


class Entry:
    """Finds the options with which a probe gets into a partition."""

    def __init__(self, jobs: ProbeJobs, site: Site, options: SiteRunOptions) -> None:
        self._jobs, self._site, self._options = jobs, site, options
        self._grants = Grants(jobs, site, options.site)
        # The partitions whose policy wants more nodes or tasks than the model has there.
        self.crowded: set[str] = set()

    def find(
        self,
        access: PartitionAccess,
        ways: Sequence[Options],
        probe: Callable[[OpenPartition], str],
    ) -> tuple[OpenPartition, str]:
        """Return the first way in which a probe ran, and what it returned.

        Further ways are derived only once the policy or a limit has turned one away. If none
        works, that refusal is raised, or else the last.
        """
        search, changes = WaySearch(ways), list[Options]()
        refusals, deliberate = list[JobFailed](), list[JobFailed]()
        for way in search:
            partition = OpenPartition(access, way, self._options.job_options, way not in ways)
            if partition.derived:
                self._grants.for_way(way)
            try:
                return partition, self._try(partition, probe)
            except JobFailed as error:
                if not error.turned_away:
                    raise
                refusals.append(error)
                if error.cause != "refused":
                    deliberate.append(error)
                    changes = changes or demands(access.name, self._cases, self._offers(access))
                if deliberate:
                    search.refused(way, error.said, changes)
                if partition.derived and partition.is_sized and error.cause != "policy":
                    self.crowded.add(access.name)
            if sum(bool(refusal.jobs) for refusal in refusals) >= _MOST_HELD:
                break
        raise deliberate[0] if deliberate else refusals[-1]

    def _try(self, partition: OpenPartition, probe: Callable[[OpenPartition], str]) -> str:
        """Run a probe, and again if the policy gave it a QOS or an account that the user lacked."""
        while True:
            try:
                return probe(partition)
            except JobFailed as error:
                if self._grants.for_refusal(error.said):
                    continue
                if (
                    error.cause == "refused"
                    and not partition.derived
                    and self._grants.lacks_export(error.said)
                ):
                    error.cause = "unknown name"
                raise

    @cached_property
    def _cases(self) -> list[Case]:
        return [case for source in self._jobs.policies.values() for case in policy.cases(source)]

    def _offers(self, access: PartitionAccess) -> Iterator[Options]:
        """Yield the options whose values the site has, which its Lua need not name."""
        if self._site.has_accounting:
            allowed = access.partition.items("allowqos")
            yield from ({"qos": name} for name in (access.qos or "normal", *allowed))
            yield from self._minimums()
        records = (self._site.layout.nodes.get(name) for name in access.nodes)
        for node in dict.fromkeys(filter(None, records)):
            for item in filter(None, gres.items(node.value("gres"))):
                kind, _, count = item.rpartition(":")
                yield {"gres": f"{kind if count[:1].isdecimal() else item}:1"}
                yield {"gres": item}
            yield from ({"constraint": feature} for feature in node.items("features"))
        yield from ({"licenses": item.partition(":")[0]} for item in self._site.items("licenses"))
        yield from in_folders(self._jobs.folders)
        if any("begin" in case.options for case in self._cases):
            yield {"begin": "now"}

    def _minimums(self) -> Iterator[Options]:
        """Yield for each QOS the options that ask for its MinTRES."""
        for line in self._grants.sacctmgr("-nP", "show", "qos", "format=MinTRES").splitlines():
            least = (Limit(name, amount) for name, amount in amounts(line).items() if amount)
            # The last two probes of a limit ask for it, and for one more.
            yield {key: n for limit in least for key, n in [*limit.probes(0)][-2].items()}
