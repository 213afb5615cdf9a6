"""Stop, start and await the daemons of a host that runs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from slurmbed.base.errors import WaitError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed_images.protocol import Script

GRACE = 30


class DaemonTrouble(NamedTuple):
    host: str
    daemon: str
    trouble: str


def stop(deployment: Deployment, host: str, names: Sequence[str], grace: int = GRACE) -> None:
    """End daemons, the last named first, as each may need those before it.

    One that outlives SIGTERM by `grace` seconds is killed. With 0, no SIGTERM is sent.
    """
    deployment.shell.act(host, Script.DAEMON, "stop", str(grace), *reversed(names))


def start(
    deployment: Deployment, host: str, names: Sequence[str], env: Mapping[str, str] | None = None
) -> None:
    settings = (f"{key}={value}" for key, value in (env or {}).items())
    deployment.shell.act(host, "env", *settings, Script.DAEMON, "start", *names)


def restart(
    deployment: Deployment, host: str, names: Sequence[str], env: Mapping[str, str] | None = None
) -> None:
    stop(deployment, host, names)
    start(deployment, host, names, env)


def dead(deployment: Deployment, hosts: Iterable[str]) -> list[DaemonTrouble]:
    """Return the daemons that have exited, or that a signal has stopped.

    Each is `dead`, or `fatal` if it exited over an error.
    """
    return _find(deployment, hosts, "dead")


def behind(deployment: Deployment, hosts: Iterable[str]) -> list[DaemonTrouble]:
    """Return each slurmd or sackd that lacks the controller's files.

    It is `starting`, has `failed` to start, or is `stale`: it has not started since a publish
    that it missed.
    """
    return _find(deployment, hosts, "behind")


def _find(deployment: Deployment, hosts: Iterable[str], question: str) -> list[DaemonTrouble]:
    replies = deployment.shell.everywhere([Script.DAEMON, question], hosts, PATIENCE)
    return [
        DaemonTrouble(host, *found)
        for host, reply in replies.items()
        for found in re.findall(r"(?m)^(\w+) (\w+)$", reply.output)
    ]


def wait(deployment: Deployment, host: str, names: Sequence[str]) -> None:
    """Return once these daemons take requests."""

    def probe() -> NotYet | None:
        lines = deployment.shell.act(host, Script.DAEMON, "status", *names).splitlines()
        for name in names:
            if f"{name} exited" in lines:
                raise WaitError(
                    f"{name} on {host} exited:\n{logs.excerpt(deployment.volume, host, name)}"
                )
        late = [name for name in names if f"{name} serving" not in lines]
        return NotYet(f"{', '.join(late)} not listening") if late else None

    hint = f"`slurmbed logs --name {deployment.name}` may say why."
    wait_for(f"the daemons of {host}", probe, PATIENCE, hint)
