"""Read the files that a job's output goes to."""

from collections.abc import Sequence

import hostlist

from slurmbed.actions.faults import files
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.text import decode
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import Record
from slurmbed_images.protocol import HOMES


def read(deployment: Deployment, records: Sequence[Record], *, errors: bool) -> str:
    """Return each file once, in the order of the job's parts. One not yet written is empty."""
    places: dict[tuple[str, str], None] = {}
    for record in records:
        path = (errors and record.stderr) or record.stdout
        hosts = hostlist.expand_hostlist(record.batch_host or record.nodes)
        if path is None and hosts:
            raise SlurmbedError(
                f"Slurm has forgotten where the output of job {record.id} went (see MinJobAge)"
            )
        # Only a het job's first component runs the script.
        if not path or (record.component and len(records) > 1):
            continue
        if path.startswith(f"{HOMES}/"):
            places["", path] = None
        elif hosts:
            places[deployment.plan.nodes[hosts[0]].host, path] = None
    return decode(b"".join(_content(deployment, host, path) for host, path in places))


def _content(deployment: Deployment, host: str, path: str) -> bytes:
    if (hanging := files.hanging(deployment)) and (not host or host in hanging):
        return b"".join(deployment.containers.get_files(host or "controller", path).values())
    if not host:
        return deployment.volume.read(path)
    if host in deployment.containers.running():
        return deployment.shell.run(host, ["cat", "--", path], check=False).stdout
    return b"".join(deployment.containers.get_files(host, path).values())
