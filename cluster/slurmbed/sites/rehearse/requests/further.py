"""Search for a request that gets past a site's Lua, where every side refuses the usual ones."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.rehearse.job_options import folders_of_policy
from slurmbed.sites.rehearse.requests.policy import Case, Options, names_in
from slurmbed.sites.rehearse.requests.requests import JobRequest
from slurmbed.sites.rehearse.requests.target import Target
from slurmbed.sites.rehearse.requests.ways_in import WaySearch, demands, in_folders

# Each takes a step of its own in every controller.
_MOST_WAYS = 60
_SETS_QOS = re.compile(rb"""qos(["']\])?\s*=[^=]""")


def qos_to_make(side: SiteUnderTest) -> list[str]:
    """Return the names that a side's policy may set as a job's QOS, if no export has its QOS."""
    options, sources = side.run_options.site, [*map(side.running.folder.read, side.policies)]
    if options.qos or options.accounts or not side.running.has_accounting:
        return []
    return names_in(sources) if any(map(_SETS_QOS.search, sources)) else []


def further_ways(
    targets: Sequence[Target],
    cases: Sequence[Case],
    partition: str,
    first: Options,
    request: Callable[[Options], JobRequest],
) -> Iterator[Options]:
    """Yield ways into a partition. The caller sends each before it takes the next."""
    sides = [target.side for target in targets]
    sources = [side.running.folder.read(name) for side in sides for name in side.policies]
    if not sources:
        return
    search = WaySearch([first])
    changes = demands(partition, cases, in_folders(folders_of_policy(sources)))
    for way in islice(search, _MOST_WAYS):
        yield way
        fates = [target.answers[request(way)].fate for target in targets]
        if any(fate.outcome != "refused" for fate in fates):
            return
        search.refused(way, "\n".join(fate.message for fate in fates), changes)
