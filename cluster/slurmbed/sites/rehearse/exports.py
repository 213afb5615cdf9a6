"""Load a site's accounts and QOS into its running model, and report what the database lacks."""

import json
from collections.abc import Iterator, Sequence

from slurmbed.api.cluster import Cluster
from slurmbed.model.site.notes import Change, UnusableSite
from slurmbed.model.site.reader import MAIN
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding
from slurmbed_images.top.host.python.slurmbed_accounts import PROGRAM, Unloaded


def load(cluster: Cluster, commands: Sequence[Sequence[str]]) -> list[Unloaded]:
    given = json.dumps(commands)
    done = cluster.run(
        [PROGRAM], on="controller", user="root", input=given, timeout=None, check=True
    )
    return [Unloaded(**fields) for fields in json.loads(done.stdout)]


def explain(losses: Sequence[Unloaded], options: SiteOptions) -> Iterator[Finding | Change]:
    """Yield a finding and a change for each lost column. Raise if a whole command was refused."""
    columns: dict[tuple[bool, str], list[Unloaded]] = {}
    for loss in losses:
        if not loss.key:
            # sacctmgr can give up on a dump and still succeed, which shows when a user is added.
            of_dump = loss.command[0] == "load" or [*loss.command[:2]] == ["add", "user"]
            file = str(options.accounts) if of_dump and options.accounts else MAIN
            raise UnusableSite.at(file, None, f"the model did not come up: {loss}")
        columns.setdefault((loss.kind == "QOS", loss.key), []).append(loss)
    for (of_qos, key), lost in columns.items():
        file = str((options.qos if of_qos else None) or options.accounts or MAIN)
        names = ", ".join(dict.fromkeys(loss.name for loss in lost))
        why = f"({key}={lost[0].value}): {lost[0].said or 'sacctmgr skipped it'}"
        message = f"the column {key} could not be loaded for {names} {why}"
        export = "QOS with `sacctmgr -P show qos`" if of_qos else "accounts with `sacctmgr dump`"
        fix = f"Export the {export}; this release may lack that column."
        yield Finding("warning", file, None, message, fix)
        yield Change(file, None, f"the column {key} is left out for {names}", "its limits")
