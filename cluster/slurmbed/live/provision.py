"""Make on an engine what a cluster's containers need: images, volumes and a network."""

import json
import os
import random
from collections.abc import Callable, Mapping
from ipaddress import IPv4Network

from slurmbed.base import parallel
from slurmbed.base.errors import EngineError, SpecError
from slurmbed.engine import images
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import SubnetTaken
from slurmbed.engine.fleet import Fleet
from slurmbed.engine.labels import ID
from slurmbed.live import engine_checks, mounts
from slurmbed.model.build import BUILT_IN, DEFAULT, Build, is_image
from slurmbed.model.plan import fit, room
from slurmbed.model.plan.container import Container, Network, volumes
from slurmbed.model.plan.make import image_layers, make_plan
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.sources import asked_release, own_packages
from slurmbed.model.spec.model import Spec
from slurmbed_images import layers
from slurmbed_images.layers import Layer
from slurmbed_images.protocol import FACTS

# Reserved for network tests, so that no site uses it and Docker's own pools leave it alone.
_POOL = "198.18.0.0/15"
# A compose.yaml cannot choose another, so no other cluster takes this one.
COMPOSE_SUBNET = IPv4Network("198.19.254.0/23")


def settle(engine: Engine, plan: Plan) -> Plan:
    """Return the plan with no guess left in it, having looked at the images that it guessed at."""
    if not plan.unseen:
        return plan
    found = {source: look(engine, plan.spec, source) for source in plan.unseen}
    return make_plan(plan.spec, {**plan.found, **found}, plan.spread)


def look(engine: Engine, spec: Spec, source: str) -> Build:
    """Build a source's image as far as the bridge, and return what that found out."""
    own = own_packages(spec, source)
    if is_image(source):
        image, env = images.obtain(engine, source)
        below = layers.adopted(image, env, _mirror(), own, asked_release(spec, source))
        origin = f"the image {source}"
    else:
        name = source if source in BUILT_IN else DEFAULT
        below, origin = layers.built_in(name, _mirror(), own), BUILT_IN[name].origin
    image, facts = images.read(engine, images.ensure(engine, below), FACTS)
    return Build(
        origin=f"own packages on {origin}" if own else origin, image=image, **json.loads(facts)
    )


def chain(plan: Plan, source: str) -> list[Layer]:
    return image_layers(plan, source, _mirror())


def gateway() -> list[Layer]:
    return layers.gateway(_mirror())


def ensure_images(engine: Engine, plan: Plan) -> dict[str, str]:
    """Return the image for each source in a settled plan, building those that are missing."""
    return {source: images.ensure(engine, chain(plan, source)) for source in plan.sources}


def check_each(fleet: Fleet, check: Callable[[Engine, int], None]) -> None:
    """Call `check` with each engine and its number. Of several, a refusal names the engine."""

    def named(number: int) -> None:
        try:
            check(engine := fleet.engines[number], number)
        except SpecError as error:
            if len(fleet.engines) > 1:
                error.args = (f"{engine.url}: {error}",)
            raise

    parallel.each_if_many(named, fleet.numbers)


def check_engine(engine: Engine, plan: Plan) -> None:
    """Refuse what an engine cannot do, as far as that shows before any image is built."""
    if problem := engine_checks.obstacle(engine):
        raise EngineError(problem)
    if (plan.spec.mounts or plan.spec.workdir) and (problem := engine_checks.remote(engine)):
        raise SpecError(f"mounts and workdir cannot work here: {problem}. Use image.copy")
    mounts.check_points(plan.spec)


def check_fit(fleet: Fleet, plan: Plan) -> None:
    """Refuse a settled plan that the Slurm in its images, or a node's engine, cannot carry out."""
    cgroups = plan.spec.cgroup_feature
    if not (cgroups or fit.named_plugins(plan)):
        return
    first, found = fleet.first, plan.found
    builds = {name: found.get(name) or look(first, plan.spec, name) for name in plan.sources}
    for build in builds.values():
        fit.check_plugins(plan, build)

    def check_cgroups(engine: Engine, number: int) -> None:
        nodes = plan.by_engine(plan.named("node")).get(number, [])
        for source in sorted({plan.hosts[name].slurm for name in nodes}):
            fit.check_cgroups(plan, engine.raw_info(), builds[source])

    if cgroups:
        check_each(fleet, check_cgroups)


def check_room(engine: Engine, plan: Plan, image: str | None = None, number: int = 0) -> None:
    """Refuse a cluster that is too large: by the machine's size, or by what an image sees free."""
    if len(plan.nodes) < room.WORTH_A_LOOK:
        return
    if image is None:
        return room.check(plan, room.Room(engine.raw_info()["MemTotal"], {}), number)
    room.check(plan, free_room(engine, image), number)


def free_room(engine: Engine, image: str) -> room.Room:
    probe = Container(image, command=("cat", *room.FILES))
    return room.read(engine.run("slurmbed-room", probe))


def _mirror() -> str:
    return os.environ.get("SLURMBED_MIRROR", "")


def network_of(cluster_id: str, subnet: str, overlay: bool = False) -> Network:
    # Swarm takes no dot in a name.
    return Network(
        f"slurmbed{'-' if overlay else '.'}{cluster_id}", subnet, f"slurmbed.{cluster_id}."
    )


def create_volumes(engine: Engine, spec: Spec, labels: Mapping[str, str]) -> None:
    for name in volumes(spec):
        engine.create_volume(network_of(labels[ID], "").prefix + name, labels)


def create_network(engine: Engine, labels: Mapping[str, str], length: int = 23) -> Network:
    """Create a cluster's network on a free subnet, whose prefix has this length."""
    for network in (network_of(labels[ID], str(subnet)) for subnet in subnets(length)):
        try:
            engine.create_network(network.name, network.subnet, labels)
        except SubnetTaken:
            continue
        return network
    raise pool_is_full()


def subnets(length: int) -> list[IPv4Network]:
    """Return the pool's subnets whose prefix has this length, in any order."""
    try:
        parts = list(IPv4Network(address_pool()).subnets(new_prefix=length))
    except ValueError:
        raise SpecError(
            f"SLURMBED_ADDRESS_POOL={address_pool()} is not a /{length} or larger"
        ) from None
    random.SystemRandom().shuffle(parts)
    return [subnet for subnet in parts if not subnet.overlaps(COMPOSE_SUBNET)]


def pool_is_full() -> EngineError:
    return EngineError(
        f"the address pool {address_pool()} has no free subnet. Remove clusters (`slurmbed ls`, "
        "`slurmbed down`), or name a larger pool in SLURMBED_ADDRESS_POOL."
    )


def address_pool() -> str:
    return os.environ.get("SLURMBED_ADDRESS_POOL") or _POOL
