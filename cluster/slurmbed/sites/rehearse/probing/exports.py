"""Load a site's accounts and QOS into its running model, and report what the database lacks."""

import json
from collections.abc import Iterator, Sequence

from slurmbed.api.cluster import Cluster
from slurmbed.model.site.notes import Change, UnusableSite
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse import export_gaps
from slurmbed_images.top.host.python.slurmbed_accounts import PROGRAM, Unloaded


def load(cluster: Cluster, commands: Sequence[Sequence[str]]) -> list[Unloaded]:
    given = json.dumps(commands)
    done = cluster.run(
        [PROGRAM], on="controller", user="root", input=given, timeout=None, check=True
    )
    return [Unloaded(**fields) for fields in json.loads(done.stdout)]


def explain(
    losses: Sequence[Unloaded], site: Site, options: SiteOptions
) -> Iterator[Finding | Change]:
    """Yield what the database lacks of the exports. Raise if a whole command was refused."""
    for loss in losses:
        if not loss.key:
            # sacctmgr can give up on a dump and still succeed, which shows when a user is added.
            of_dump = loss.command[0] == "load" or [*loss.command[:2]] == ["add", "user"]
            file = str(options.accounts) if of_dump and options.accounts else MAIN
            raise UnusableSite.at(file, None, f"the model did not come up: {loss}")
    yield from export_gaps.of_exports(site, options)
    for finding in export_gaps.of_losses(losses, site, options):
        yield finding
        yield Change(finding.file, None, finding.message, "that column")
