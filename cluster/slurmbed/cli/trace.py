"""trace and logs."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from slurmbed.actions import censoring
from slurmbed.actions.trace import saving, text
from slurmbed.actions.trace.filters import KINDS
from slurmbed.api.cluster import Cluster, over
from slurmbed.api.handle import Handle
from slurmbed.base import progress, writing
from slurmbed.base.errors import SpecError
from slurmbed.cli import options

_Many = list[str] | None


def trace_command(
    name: options.Name = None,
    job: Annotated[_Many, Option("--job", metavar="ID,...", help="Jobs or steps.")] = None,
    host: Annotated[_Many, Option("--host", "--on", metavar="HOST,...", help="Hosts.")] = None,
    kind: Annotated[_Many, Option("--kind", metavar="KIND,...", help=", ".join(KINDS))] = None,
    hook: Annotated[_Many, Option("--hook", metavar="HOOK,...", help="Such as setup.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on as events come.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Write a page with a lane per host.")
    ] = None,
) -> None:
    """Show what happened, in order, across all hosts."""
    if html and (follow or as_json):
        raise SpecError(f"give --html or {'--follow' if follow else '--json'}, not both")
    writing.check_writable(html)
    given = {"job": job, "host": host, "kind": kind, "hook": hook}
    filters = {key: ",".join(values) for key, values in given.items() if values}
    with over(handle := Handle.attach(name, None)) as cluster:
        if html:
            cluster.save_timeline(html, **filters)
            progress.say(f"wrote {html}")
            return
        censor = censoring.censor_of(handle.deployment)
        width = max(map(len, cluster.hosts))
        for event in (cluster.follow if follow else cluster.trace)(**filters):
            if follow and event["kind"] == "publish":
                censor = censoring.censor_of(handle.deployment)
            [event] = saving.censored([event], censor)
            sys.stdout.write(f"{json.dumps(event)}\n" if as_json else text.render([event], width))
            if follow:
                sys.stdout.flush()


def logs_command(
    name: options.Name = None,
    on: Annotated[str | None, Option(metavar="HOST", help="This host's alone.")] = None,
    daemon: Annotated[str | None, Option(help="This daemon's alone.")] = None,
    bundle: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save a .tar.gz for a bug report, which `up` can boot."),
    ] = None,
) -> None:
    """Print the daemons' logs, also those of dead hosts."""
    if bundle and (on or daemon):
        raise SpecError("a bundle holds every log; give --bundle without --on and --daemon")
    writing.check_writable(bundle)
    with Cluster.attach(name) as cluster:
        if bundle:
            cluster.save_bundle(bundle)
            progress.say(f"wrote {bundle}; `slurmbed up --file {bundle}` boots a cluster from it")
        else:
            sys.stdout.write(cluster.logs(on, daemon))
