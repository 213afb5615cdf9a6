"""What has changed about a cluster since its boot: one versioned file on its shared volume.

Each concern keeps its own section, so any process that attaches sees the same cluster.
"""

import json
from typing import Any

from slurmbed.base.errors import SlurmbedError
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import LIB, SHARED, File

VERSION = 1
_PATH = f"{SHARED}/record.json"


def read(deployment: Deployment) -> dict[str, Any]:
    sections: dict[str, Any] = json.loads(deployment.read_shared(_PATH) or "{}")
    if sections.pop("version", VERSION) != VERSION:
        raise SlurmbedError(f"the cluster {deployment.name!r} was changed by a newer slurmbed")
    return sections


def update(deployment: Deployment, **sections: Any) -> None:
    """Replace some sections, and keep the others."""
    write(deployment, {**read(deployment), **sections})


def write(deployment: Deployment, sections: dict[str, Any]) -> None:
    content = json.dumps({"version": VERSION, **sections}).encode()
    if running := deployment.running():
        deployment.run(running[0], [f"{LIB}/replace", _PATH, "0600"], input=content)
    else:
        files = {_PATH: File(content, 0o600)}
        deployment.engine.put_files(deployment.container("controller"), files)
