"""trace."""

import json

from slurmbed.cli import options
from slurmbed.cluster import Cluster


def trace_command(name: options.Name = None, as_json: options.Json = False) -> None:
    """Show what happened, in order, across all hosts."""
    with Cluster.attach(name) as cluster:
        for event in cluster.trace():
            print(json.dumps(event) if as_json else " ".join(map(str, event.values())))
