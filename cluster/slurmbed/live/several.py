"""What a cluster over several engines needs beyond one on a single engine.

Each engine has a shared volume of its own, which is seeded from the first's. The homes and the
user's shared folders are one for all: through a gateway on each engine, or on the user's own mount.
"""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network

from slurmbed.base import parallel, progress
from slurmbed.base.errors import CommandError, EngineError
from slurmbed.engine import images, site_folder, swarm
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.engine.fleet import Fleet
from slurmbed.engine.labels import CLEARS_WITH, ID, PART
from slurmbed.live import provision
from slurmbed.model.plan import spread
from slurmbed.model.plan.container import Network, folders
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.engines import Engines
from slurmbed_images.layers import tags


def gather(plan: Plan, engines: Engines) -> tuple[Fleet, Plan]:
    """Return the engines, and the plan with its nodes spread over them."""
    fleet = Fleet([Engine(url) for url in engines.urls])
    return fleet, make_plan(plan.spec, plan.found, Spread(swarm.check(fleet), engines.shared_on))


def copy_images(fleet: Fleet, names: Sequence[str]) -> None:
    """Copy the first engine's images to the others that answer."""
    if len(fleet.engines) > 1:
        fleet.ask(lambda engine: swarm.copy_images(fleet.first, engine, names))


def supply(fleet: Fleet, plan: Plan) -> dict[str, str]:
    """Give every engine the images, building on the first what none has. Return each source's."""
    chains = [provision.chain(plan, source) for source in plan.sources]
    if plan.has_gateways:
        chains.append(provision.gateway())
    for other in fleet.engines[1:]:
        missing = [name for chain in chains if not fleet.first.image(name := tags(chain)[-1])]
        swarm.copy_images(other, fleet.first, list(filter(other.image, missing)))
    names = [images.ensure(fleet.first, chain) for chain in chains]
    copy_images(fleet, names)
    return dict(zip(plan.sources, names, strict=False))


def create_volumes(fleet: Fleet, plan: Plan, labels: Mapping[str, str], image: str) -> None:
    """Create the volumes on every engine. With `shared_on`, the users' are folders there."""
    assert plan.spread
    cluster_id, shared_on, names = labels[ID], plan.spread.shared_on, list(folders(plan.spec))
    prefix = provision.network_of(cluster_id, "").prefix
    folder = f"{shared_on}/{site_folder.name(cluster_id)}"

    def create_on(number: int) -> None:
        engine, own = fleet.engines[number], {**labels, PART: str(number)}
        engine.create_volume(f"{prefix}shared", own)
        if shared_on:
            site = site_folder.volume(cluster_id)
            engine.create_volume(site, {**own, CLEARS_WITH: image}, shared_on)
        for name in names:
            engine.create_volume(prefix + name, own, f"{folder}/{name}" if shared_on else None)

    parallel.each(create_on, fleet.numbers)
    if shared_on:
        _make_folders(fleet, shared_on, names, labels, image)


def create_network(fleet: Fleet, labels: Mapping[str, str], length: int) -> Network:
    """Create the network over all engines, on a subnet that none of them uses."""
    found = parallel.each(swarm.subnets, fleet.engines)
    used = [IPv4Network(text, strict=False) for own in found for text in own if "." in text]
    for subnet in provision.subnets(length):
        if not any(map(subnet.overlaps, used)):
            network = provision.network_of(labels[ID], str(subnet), overlay=True)
            pool, gateway = f"{subnet[spread.SWARMS]}/{spread.SWARMS_PREFIX}", str(subnet[1])
            swarm.create_overlay(fleet.first, network.name, network.subnet, pool, gateway, labels)
            return network
    raise provision.pool_is_full()


def _make_folders(
    fleet: Fleet, shared_on: str, names: Sequence[str], labels: Mapping[str, str], image: str
) -> None:
    """Make the cluster's folders on the user's file system, and see that all engines share it."""

    def run(engine: Engine, script: str, problem: str) -> None:
        argv = ("sh", "-c", script, site_folder.name(labels[ID]), *names)
        try:
            site_folder.run(engine, labels[ID], image, argv, labels)
        except (CommandError, Refused) as error:
            reason = str(error.stdout if isinstance(error, CommandError) else error).strip()
            raise EngineError(f"shared_on: at {engine.url}, {problem}:\n{reason}") from None

    # Only root may pass, as the ids of the cluster's users mean other people out there.
    making = 'mkdir -m 0700 "$0" && cd "$0" && mkdir "$@"'
    run(fleet.first, making, f"root cannot make a folder in {shared_on}")
    owning = 'cd "$0" && chown 1:1 "$1" && chown 0:0 "$1"'
    unlike = f"{shared_on} is not the first engine's, or root cannot set owners in it"
    parallel.each(lambda engine: run(engine, owning, unlike), fleet.engines)


def say_missing(fleet: Fleet, number: int, what: str) -> None:
    progress.say(f"{fleet.silence(number).problem.removesuffix('.')}, so {what}")
