"""The daemons' logs. They lie on the shared volume, so a dead host's can still be read."""

import re
from pathlib import PurePosixPath

from slurmbed.base.errors import SpecError, unknown
from slurmbed.live.containers import Containers
from slurmbed.live.volume import Volume
from slurmbed_images.protocol import Shared, daemon_file

_TROUBLE = re.compile(r"\b(error|fatal|failed)\b", re.IGNORECASE)


def collect(containers: Containers) -> dict[tuple[str, str], str]:
    """Return every log by host and daemon: its own file, or else what it printed."""
    files = containers.get_files("controller", Shared.HOSTS)
    texts = {}
    for suffix in (".out", ".log"):
        for name, content in files.items():
            path = PurePosixPath(name)
            if path.suffix == suffix and len(path.parts) == 3 and content:
                texts[path.parts[1], path.stem] = content.decode(errors="replace")
    order = {host: index for index, host in enumerate(containers.plan.hosts)}
    return dict(sorted(texts.items(), key=lambda item: (order.get(item[0][0], -1), item[0])))


def read(containers: Containers, host: str | None = None, daemon: str | None = None) -> str:
    """Return the chosen logs, each line led by its host and daemon."""
    host = host and containers.plan.resolve(host)
    plans = [each for each in containers.plan.hosts.values() if host in (None, each.name)]
    daemons = sorted({"sshd", *(name for each in plans for name in each.daemons)})
    if daemon not in (None, *daemons):
        raise SpecError(unknown("daemon", daemon or "", daemons))
    return "".join(
        f"{its_host} {its_daemon}: {line}\n"
        for (its_host, its_daemon), text in collect(containers).items()
        if host in (None, its_host) and daemon in (None, its_daemon)
        for line in text.splitlines()
    )


def excerpt(volume: Volume, host: str, daemon: str, since: str | None = None) -> str:
    """Return the lines of a daemon's output that explain a failure, indented.

    With `since`, they are those after the last line that holds that text.
    """
    lines = volume.read(daemon_file(host, daemon, "out")).decode(errors="replace").splitlines()
    marks = [at + 1 for at, line in enumerate(lines[:-1]) if since and since in line]
    lines = lines[max(marks, default=0) :]
    chosen = [line for line in lines if _TROUBLE.search(line)] or lines or ["(nothing)"]
    return "\n".join(f"  {line}" for line in chosen[-20:])
