"""Boot a cluster, phase by phase, and leave nothing behind if one fails."""

import contextlib
import re
import secrets
from collections.abc import Mapping
from functools import partial
from operator import call

from slurmbed.base import parallel, progress
from slurmbed.base.errors import BootError, SlurmbedError, SpecError
from slurmbed.engine import discovery, inventory, removal, watchdog
from slurmbed.engine.client import Engine
from slurmbed.engine.fleet import Fleet
from slurmbed.engine.labels import ENGINES, ID, ROLE
from slurmbed.live import (
    creation,
    engine_checks,
    firewall,
    gateways,
    mounts,
    power_daemon,
    provision,
    readiness,
    several,
    sidecar,
)
from slurmbed.live.containers import Containers
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import accounts
from slurmbed.model.plan.container import Container, prefix_length, volumes
from slurmbed.model.plan.model import Plan
from slurmbed.model.spec.engines import Engines
from slurmbed_images.protocol import SHARED, Script, Shared


def check_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
        raise SpecError(f"{name!r} is not a cluster name: use letters, digits, _ and -")
    return name


def boot(plan: Plan, name: str, where: str | Engines | None, *, keep_failed: bool) -> Deployment:
    """Return a cluster, owned by this process, in which every node is idle or powered down."""
    if isinstance(where, Engines):
        fleet, plan = several.gather(plan, where)
    else:
        fleet = Fleet([discovery.connect(where)])
    engine = fleet.first
    provision.check_each(fleet, lambda member, _: provision.check_engine(member, plan))
    for entries in parallel.each_if_many(inventory.reap, fleet.engines):
        if name in (entry.name for entry in entries):
            raise creation.name_taken(name)
    provision.check_each(fleet, lambda member, at: provision.check_room(member, plan, None, at))
    plan = provision.settle(engine, plan)
    provision.check_fit(fleet, plan)
    images = several.supply(fleet, plan)
    image = images[plan.sources[0]]
    provision.check_each(fleet, lambda member, at: provision.check_room(member, plan, image, at))
    provision.check_each(fleet, lambda member, _: engine_checks.check_plan(member, plan, image))
    for built in images.values():
        mounts.check_image(engine, plan, built)

    labels = inventory.new_labels(name)
    cluster_id = labels[ID]
    watchdog.watch(engine, cluster_id)
    try:
        progress.phase(f"creating the network of {name!r}")
        if plan.spread:
            labels[ENGINES] = " ".join(member.url for member in fleet.engines)
            several.create_volumes(fleet, plan, labels, image)
            network = several.create_network(fleet, labels, prefix_length(plan))
        else:
            provision.create_volumes(engine, plan.spec, labels)
            network = provision.create_network(engine, labels, prefix_length(plan))
            firewall.check(engine, network, image, labels, provision.address_pool())
        containers = Containers(fleet, cluster_id, name, plan, network)
        containers.labels = labels
        _start(deployment := Deployment(containers), images, sidecars=True)
    except BaseException as error:
        if keep_failed and isinstance(error, BootError):
            containers.keep()
            error.args = (f"{error}\nIt was kept: see `slurmbed logs --name {name}`.",)
        else:
            # If the engine has gone, that is the error to show. The next command cleans up.
            with contextlib.suppress(SlurmbedError):
                removal.remove(fleet, cluster_id)
                watchdog.release(cluster_id)
        raise
    return deployment


def again(deployment: Deployment) -> None:
    """Boot a cluster as at first, on new hosts and empty volumes. The caller holds its lock.

    Its id, owner, network and sidecars stay. If this fails or is interrupted, it can be repeated.
    """
    old, plan = deployment.containers, deployment.plan.first or deployment.plan
    fleet = old.fleet
    images = several.supply(fleet, plan)
    new = Containers(fleet, old.id, old.name, plan, old.network)
    new.labels = old.labels
    try:
        sidecar.store_manifest(old, plan)
        deployment.shell.disconnect()
        _clear(new, images[plan.sources[0]])
        with contextlib.closing(Deployment(new)) as booting:
            _start(booting, images, sidecars=False)
            # By this, a reader of the trace knows that it is another file.
            booting.volume.note(boot=secrets.token_hex(8))
        sidecar.store_manifest(old, None)
    except SlurmbedError:
        if sidecar.exists(old):
            raise
        # Whoever removed the cluster has not seen what this made since.
        removal.remove(fleet, old.id)
        raise SlurmbedError(f"the cluster {old.name!r} has been removed") from None
    old.plan, old.ids = plan, new.ids


def _clear(containers: Containers, image: str) -> None:
    """Remove the hosts and gateways, and then all that the volumes hold but the lock."""
    fleet, prefix, spec = containers.fleet, containers.network.prefix, containers.plan.spec

    def remove_hosts(engine: Engine) -> None:
        found = engine.containers(f"{ID}={containers.id}")
        parallel.each(engine.remove_container, [c.id for c in found if ROLE in c.labels])

    def empty_volumes(engine: Engine) -> None:
        # The users' folders are the first engine's. No mount of the user's is in this container.
        own = {
            prefix + name: path
            for name, path in volumes(spec).items()
            if engine is fleet.first or path == SHARED
        }
        described = Container(
            image,
            command=(Script.SWEEP, "wipe", Shared.LOCK, *own.values()),
            volumes=own,
            labels=containers.labels,
            mount_uid=accounts.mount_owner(spec),
        )
        engine.run(f"{prefix}wipe", described)

    for step in (remove_hosts, empty_volumes):
        parallel.each_if_many(partial(fleet.ask_one, question=step), fleet.numbers)


def _start(deployment: Deployment, images: Mapping[str, str], *, sidecars: bool) -> None:
    """Start the hosts, and wait for the nodes. With `sidecars`, each further engine gets one."""
    containers, plan = deployment.containers, deployment.plan
    progress.phase(f"starting {len(plan.hosts)} hosts")
    network = containers.network
    described = gateways.describe(plan, network, containers.labels) if plan.has_gateways else []
    containers.boot_archive = creation.pack(containers, plan.machines.values())
    create = partial(creation.create, containers)

    def start_engine(number: int) -> None:
        engine = containers.fleet.engines[number]
        machines = [host for host in plan.machines.values() if host.engine == number]
        steps = [partial(gateways.start, engine, network, described[number])] if described else []
        steps += [partial(create, host, images[host.slurm]) for host in machines]
        if number and sidecars:
            steps.append(partial(sidecar.create, containers, number, images[plan.sources[0]]))
        parallel.each(call, steps)

    parallel.each_if_many(start_engine, containers.fleet.numbers)
    progress.phase("waiting for the nodes to be idle")
    readiness.wait(deployment)
    containers.boot_archive = None
    power_daemon.ensure(containers)
