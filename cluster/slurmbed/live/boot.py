"""Boot a cluster, phase by phase, and leave nothing behind if one fails."""

import contextlib
import re

from slurmbed.base import parallel, progress
from slurmbed.base.errors import BootError, SlurmbedError, SpecError
from slurmbed.engine import discovery, inventory, watchdog
from slurmbed.live import firewall, operator, provision, readiness
from slurmbed.live.containers import Containers, name_taken
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.container import prefix_length
from slurmbed.model.plan.model import Plan


def check_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
        raise SpecError(f"{name!r} is not a cluster name: use letters, digits, _ and -")
    return name


def boot(plan: Plan, name: str, engine_url: str | None, *, keep_failed: bool) -> Deployment:
    """Return a cluster, owned by this process, in which every node is idle or powered down."""
    engine = discovery.connect(engine_url)
    provision.check_engine(engine, plan)
    if name in (entry.name for entry in inventory.reap(engine)):
        raise name_taken(name)
    provision.check_room(engine, plan)
    plan = provision.settle(engine, plan)
    provision.check_fit(engine, plan)
    images = provision.ensure_images(engine, plan)
    provision.check_room(engine, plan, images[plan.sources[0]])
    provision.check_by_trial(engine, plan, images[plan.sources[0]])

    labels = inventory.new_labels(name)
    cluster_id = labels[inventory.ID]
    watchdog.watch(engine, cluster_id)
    try:
        progress.phase(f"creating the network of {name!r}")
        provision.create_volumes(engine, plan.spec, labels)
        ground = provision.create_network(engine, labels, prefix_length(plan))
        firewall.check(engine, ground, images[plan.sources[0]], labels, provision.address_pool())
        containers = Containers(engine, cluster_id, name, plan, ground)
        containers.labels = labels
        progress.phase(f"starting {len(plan.hosts)} hosts")
        machines = plan.machines.values()
        parallel.each(lambda host: containers.create(host, images[host.slurm]), machines)
        progress.phase("waiting for the nodes to be idle")
        readiness.wait(deployment := Deployment(containers))
        operator.ensure(containers)
    except BaseException as error:
        if keep_failed and isinstance(error, BootError):
            containers.keep()
            error.args = (f"{error}\nIt was kept: see `slurmbed logs --name {name}`.",)
        else:
            # If the engine has gone, that is the error to show. The next command cleans up.
            with contextlib.suppress(SlurmbedError):
                inventory.remove(engine, cluster_id)
                watchdog.release(cluster_id)
        raise
    return deployment
