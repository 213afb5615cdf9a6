"""Boot a cluster, phase by phase, and leave nothing behind if one fails."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import call

from slurmbed.base import parallel, progress
from slurmbed.base.errors import BootError, SlurmbedError, SpecError
from slurmbed.engine import discovery, inventory, removal, watchdog
from slurmbed.engine.client import Engine
from slurmbed.engine.fleet import Fleet
from slurmbed.engine.labels import ENGINES
from slurmbed.live import firewall, gateways, mounts, operator, provision, readiness, several
from slurmbed.live.containers import Containers, name_taken
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.container import Container, prefix_length
from slurmbed.model.plan.model import Plan
from slurmbed.model.spec.engines import Engines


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
    _check_each(fleet, lambda each, _: provision.check_engine(each, plan))
    for entries in parallel.each_if_many(inventory.reap, fleet.engines):
        if name in (entry.name for entry in entries):
            raise name_taken(name)
    _check_each(fleet, lambda each, number: provision.check_room(each, plan, None, number))
    plan = provision.settle(engine, plan)
    provision.check_fit(engine, plan)
    gateway = several.supply(fleet, plan) if plan.spread else None
    images = provision.ensure_images(engine, plan)
    image = images[plan.sources[0]]
    _check_each(fleet, lambda each, number: provision.check_room(each, plan, image, number))
    _check_each(fleet, lambda each, _: provision.check_by_trial(each, plan, image))
    for built in images.values():
        mounts.check_image(engine, plan, built)

    labels = inventory.new_labels(name)
    cluster_id = labels[inventory.ID]
    watchdog.watch(engine, cluster_id)
    try:
        progress.phase(f"creating the network of {name!r}")
        if plan.spread:
            labels[ENGINES] = " ".join(each.url for each in fleet.engines)
            ground = several.lay_ground(fleet, plan, labels, image)
        else:
            provision.create_volumes(engine, plan.spec, labels)
            ground = provision.create_network(engine, labels, prefix_length(plan))
            firewall.check(engine, ground, image, labels, provision.address_pool())
        containers = Containers(fleet, cluster_id, name, plan, ground)
        containers.labels, containers.booting = labels, True
        progress.phase(f"starting {len(plan.hosts)} hosts")
        described = gateways.describe(plan, ground, labels, gateway) if gateway else []
        parallel.each_if_many(
            lambda number: _start_part(containers, number, images, described), fleet.numbers
        )
        progress.phase("waiting for the nodes to be idle")
        readiness.wait(deployment := Deployment(containers))
        containers.booting = False
        operator.ensure(containers)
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


def _check_each(fleet: Fleet, check: Callable[[Engine, int], None]) -> None:
    def named(number: int) -> None:
        try:
            check(engine := fleet.engines[number], number)
        except SpecError as error:
            if len(fleet.engines) > 1:
                error.args = (f"{engine.url}: {error}",)
            raise

    parallel.each_if_many(named, fleet.numbers)


def _start_part(
    containers: Containers, number: int, images: Mapping[str, str], described: Sequence[Container]
) -> None:
    """Start all that is on one engine."""
    machines = [host for host in containers.plan.machines.values() if host.engine == number]
    engine, ground = containers.fleet.engines[number], containers.ground
    steps = [partial(gateways.start, engine, ground, described[number])] if described else []
    steps += [partial(containers.create, host, images[host.slurm]) for host in machines]
    if number:
        steps.append(partial(containers.create_keeper, number, next(iter(images.values()))))
    parallel.each(call, steps)
