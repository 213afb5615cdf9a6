"""Boot a cluster, phase by phase, and leave nothing behind if one fails."""

import contextlib
import re
import secrets

from slurmbed.base import parallel, progress
from slurmbed.base.errors import BootError, SlurmbedError, SpecError
from slurmbed.engine import discovery, inventory, owner, watchdog
from slurmbed.live import containers, readiness
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec


def check_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
        raise SpecError(f"{name!r} is not a cluster name: use letters, digits, _ and -")
    return name


def boot(spec: Spec, name: str, engine_url: str | None, *, keep_failed: bool) -> Deployment:
    """Return a cluster, owned by this process, in which every node is idle."""
    plan = make_plan(spec)
    engine = discovery.connect(engine_url)
    if name in (entry.name for entry in inventory.reap(engine)):
        raise containers.name_taken(name)
    images = containers.ensure_images(engine, spec, plan)

    cluster_id = secrets.token_hex(6)
    labels = {inventory.ID: cluster_id, inventory.NAME: name, inventory.OWNER: owner.identity()}
    deployment = Deployment(engine, cluster_id, name, spec, plan)
    watchdog.watch(engine, cluster_id)
    try:
        progress.phase(f"creating the network of {name!r}")
        containers.create_volumes(engine, labels)
        deployment.plan = make_plan(spec, containers.create_network(engine, labels))
        progress.phase(f"starting {len(plan.hosts)} hosts")
        _start_hosts(deployment, images, labels)
        progress.phase("waiting for the nodes to be idle")
        readiness.wait(deployment)
    except BaseException as error:
        if keep_failed and isinstance(error, BootError):
            keep(deployment)
            error.args = (
                f"{error}\nIt was kept: see `slurmbed logs --name {name}`.",
                *error.args[1:],
            )
        else:
            # If the engine has gone, that is the error to show. The next command cleans up.
            with contextlib.suppress(SlurmbedError):
                remove(deployment)
        raise
    return deployment


def keep(deployment: Deployment) -> None:
    """Let a cluster run on after this process."""
    inventory.keep(deployment.engine, deployment.id, deployment.name)
    watchdog.release(deployment.id)


def remove(deployment: Deployment) -> None:
    deployment.disconnect()
    inventory.remove(deployment.engine, deployment.id)
    watchdog.release(deployment.id)


def _start_hosts(deployment: Deployment, images: dict[str, str], labels: dict[str, str]) -> None:
    def start(name: str) -> None:
        host = deployment.plan.hosts[name]
        containers.start_host(deployment, host, images[host.slurm], labels)

    parallel.each(start, deployment.plan.hosts)
