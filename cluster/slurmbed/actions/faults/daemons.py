"""Stop, start and await the daemons of a host that runs."""

from collections.abc import Mapping, Sequence

from slurmbed.base.errors import CommandError, WaitError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE, Disconnected
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import LIB

SCRIPTS = f"{LIB}/faults"
GRACE = 30


def act(deployment: Deployment, host: str, *argv: str) -> str:
    """Run a command as the host's start-up would, with its environment and outside any login."""
    reply = deployment.everywhere(argv, [host], PATIENCE).get(host)
    if reply is None:
        raise Disconnected(f"{host} did not finish `{' '.join(argv)}`")
    if reply.status:
        raise CommandError(reply.status, f"{' '.join(argv)} on {host}", reply.output)
    return reply.output


def stop(deployment: Deployment, host: str, names: Sequence[str], grace: int = GRACE) -> None:
    """End daemons, the last named first, as each may need those before it.

    One that outlives SIGTERM by `grace` seconds is killed. With 0, no SIGTERM is sent.
    """
    act(deployment, host, f"{SCRIPTS}/daemon", "stop", str(grace), *reversed(names))


def start(
    deployment: Deployment, host: str, names: Sequence[str], env: Mapping[str, str] | None = None
) -> None:
    settings = (f"{key}={value}" for key, value in (env or {}).items())
    act(deployment, host, "env", *settings, f"{SCRIPTS}/daemon", "start", *names)


def restart(
    deployment: Deployment, host: str, names: Sequence[str], env: Mapping[str, str] | None = None
) -> None:
    stop(deployment, host, names)
    start(deployment, host, names, env)


def wait(deployment: Deployment, host: str, names: Sequence[str]) -> None:
    """Return once these daemons take requests."""

    def probe() -> NotYet | None:
        lines = act(deployment, host, f"{SCRIPTS}/daemon", "status", *names).splitlines()
        for name in names:
            if f"{name} exited" in lines:
                raise WaitError(f"{name} on {host} exited:\n{logs.excerpt(deployment, host, name)}")
        late = [name for name in names if f"{name} serving" not in lines]
        return NotYet(f"{', '.join(late)} not listening") if late else None

    hint = f"`slurmbed logs --name {deployment.name}` may say why."
    wait_for(f"the daemons of {host}", probe, PATIENCE, hint)
