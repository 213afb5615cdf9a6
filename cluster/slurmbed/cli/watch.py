"""watch."""

import contextlib
import json
import time
from dataclasses import asdict
from typing import Annotated

from typer import Option

from slurmbed.api.cluster import Cluster
from slurmbed.base import progress
from slurmbed.cli import options
from slurmbed.feed.watcher import INTERVAL

_JSON_VERSION = 1


def watch_command(
    name: options.Name = None,
    as_json: options.Json = False,
    interval: Annotated[
        float, Option("--interval", metavar="SECONDS", help="The pause between polls.")
    ] = INTERVAL,
) -> None:
    """Print each change to a job, node or partition, until Ctrl-C or the cluster's removal."""
    with Cluster.attach(name) as cluster, cluster.watch(interval) as feed:
        progress.say(f"watching {cluster.name!r}")
        with contextlib.suppress(KeyboardInterrupt):
            for event in feed:
                if as_json:
                    line = json.dumps({"version": _JSON_VERSION, **asdict(event)})
                else:
                    line = f"{time.strftime('%H:%M:%S', time.localtime(event.time))} {event}"
                print(line, flush=True)
