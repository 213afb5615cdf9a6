"""The daemons' logs. They lie on the shared volume, so a dead host's can still be read."""

import re
from pathlib import PurePosixPath

from slurmbed.base.errors import SpecError, unknown
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import HOST_FOLDERS

_TROUBLE = re.compile(r"\b(error|fatal|failed)\b", re.IGNORECASE)


def collect(deployment: Deployment) -> dict[tuple[str, str], str]:
    """Return every log by host and daemon: its own file, or else what it printed."""
    files = deployment.engine.get_files(deployment.container("controller"), HOST_FOLDERS)
    texts = {}
    for suffix in (".out", ".log"):
        for name, content in files.items():
            path = PurePosixPath(name)
            if path.suffix == suffix and len(path.parts) == 3 and content:
                texts[path.parts[1], path.stem] = content.decode(errors="replace")
    order = {host: index for index, host in enumerate(deployment.plan.hosts)}
    return dict(sorted(texts.items(), key=lambda item: (order.get(item[0][0], -1), item[0])))


def read(deployment: Deployment, host: str | None = None, daemon: str | None = None) -> str:
    """Return the chosen logs, each line led by its host and daemon."""
    host = host and deployment.resolve(host)
    plans = [each for each in deployment.plan.hosts.values() if host in (None, each.name)]
    daemons = sorted({"sshd", *(name for each in plans for name in each.daemons)})
    if daemon not in (None, *daemons):
        raise SpecError(unknown("daemon", daemon or "", daemons))
    return "".join(
        f"{its_host} {its_daemon}: {line}\n"
        for (its_host, its_daemon), text in collect(deployment).items()
        if host in (None, its_host) and daemon in (None, its_daemon)
        for line in text.splitlines()
    )


def excerpt(deployment: Deployment, host: str, daemon: str, since: str | None = None) -> str:
    """Return the lines of a daemon's output that explain a failure, indented.

    With `since`, they are those after the last line that holds that text.
    """
    path = f"{HOST_FOLDERS}/{deployment.resolve(host)}/{daemon}.out"
    lines = deployment.read_shared(path).decode(errors="replace").splitlines()
    marks = [at + 1 for at, line in enumerate(lines[:-1]) if since and since in line]
    lines = lines[max(marks, default=0) :]
    chosen = [line for line in lines if _TROUBLE.search(line)] or lines or ["(nothing)"]
    return "\n".join(f"  {line}" for line in chosen[-20:])
