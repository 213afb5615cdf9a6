"""What a cluster over several engines needs beyond one on a single engine.

Each engine has a shared volume of its own, which is seeded from the first's. The homes and the
user's shared folders are one for all: through a gateway on each engine, or on the user's own mount.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Network

from slurmbed.base import parallel, progress
from slurmbed.base.errors import CommandError, EngineError, SpecError
from slurmbed.engine import images, inventory, swarm
from slurmbed.engine.client import Engine, Refused
from slurmbed.engine.fleet import Fleet
from slurmbed.live import provision
from slurmbed.model.plan import fit, spread
from slurmbed.model.plan.container import Container, Ground, prefix_length, volumes
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.engines import Engines
from slurmbed_images.files import File
from slurmbed_images.protocol import GATEWAY_SETTINGS, SHARED, STAGED, Shared

_DISKS = "/disks"
# Its name and its role.
GATEWAY = "gateway"


def gather(plan: Plan, engines: Engines) -> tuple[Fleet, Plan]:
    """Return the engines, and the plan with its nodes spread over them."""
    fleet = Fleet([Engine(url) for url in engines.urls])
    return fleet, make_plan(plan.spec, plan.found, Spread(swarm.survey(fleet), engines.shared_on))


def copy_images(fleet: Fleet, names: Sequence[str]) -> None:
    """Copy the first engine's images to the others that answer."""
    if len(fleet.engines) > 1:
        fleet.ask(lambda engine: swarm.copy_images(fleet.first, engine, names))


def prepare(fleet: Fleet, plan: Plan, built: Mapping[str, str]) -> str | None:
    """See that each engine can run its part. Return the gateways' image, if there are any."""
    assert plan.spread
    for engine in fleet.engines[1:] if plan.spec.has("cgroups") else ():
        for source in {plan.hosts[name].slurm for name in plan.named("node")}:
            build = plan.found.get(source) or provision.look(fleet.first, plan.spec, source)
            try:
                fit.check_cgroups(plan, engine.info(), build)
            except SpecError as error:
                raise SpecError(f"{engine.url}: {error}") from None
    gateway = None if plan.spread.shared_on else images.ensure(fleet.first, provision.gateway())
    copy_images(fleet, [*built.values(), *filter(None, [gateway])])
    return gateway


def lay_ground(fleet: Fleet, plan: Plan, labels: Mapping[str, str], image: str) -> Ground:
    """Create the volumes on every engine, and the network over them all."""
    assert plan.spread
    cluster_id, shared_on = labels[inventory.ID], plan.spread.shared_on
    prefix, folders = provision.ground_of(cluster_id, "").prefix, _folders(plan)

    def create_volumes(number: int) -> list[str]:
        engine, own = fleet.engines[number], {**labels, inventory.PART: str(number)}
        engine.create_volume(f"{prefix}shared", own)
        if shared_on:
            site = {**own, inventory.CLEARS_WITH: image}
            swarm.create_volume_at(engine, inventory.site_volume(cluster_id), shared_on, site)
        for name in folders:
            if shared_on:
                path = f"{shared_on}/{inventory.site_folder(cluster_id)}/{name}"
                swarm.create_volume_at(engine, prefix + name, path, own)
            else:
                engine.create_volume(prefix + name, own)
        return swarm.subnets(engine)

    used = [
        IPv4Network(each)
        for found in parallel.each(create_volumes, fleet.numbers)
        for each in found
        if "." in each
    ]
    if shared_on:
        _make_folders(fleet, shared_on, list(folders), labels, image)
    for subnet in provision.subnets(prefix_length(plan)):
        if not any(subnet.overlaps(each) for each in used):
            ground = provision.ground_of(cluster_id, str(subnet), overlay=True)
            pool = f"{subnet[spread.SWARMS]}/{spread.SWARMS_PREFIX}"
            swarm.create_overlay(
                fleet.first, ground.network, ground.subnet, pool, str(subnet[1]), labels
            )
            return ground
    raise provision.pool_is_full()


def _folders(plan: Plan) -> dict[str, str]:
    return {name: path for name, path in volumes(plan.spec).items() if path != SHARED}


def _make_folders(
    fleet: Fleet, shared_on: str, names: Sequence[str], labels: Mapping[str, str], image: str
) -> None:
    """Make the cluster's folders on the user's file system, and see that all engines share it."""
    cluster_id = labels[inventory.ID]
    top = inventory.site_folder(cluster_id)
    # Only root may pass, as the ids of the cluster's users mean other people out there.
    making = 'mkdir -m 0700 "$0" && cd "$0" && mkdir "$@"'
    owning = 'cd "$0" && chown 1:1 "$1" && chown 0:0 "$1"'

    def run(engine: Engine, script: str, problem: str) -> None:
        try:
            inventory.run_at_site(
                engine, cluster_id, image, ("sh", "-c", script, top, *names), labels
            )
        except (CommandError, Refused) as error:
            reason = str(error.stdout if isinstance(error, CommandError) else error).strip()
            raise EngineError(f"shared_on: {problem.format(engine.url)}:\n{reason}") from None

    literal = shared_on.replace("{", "{{").replace("}", "}}")
    run(fleet.first, making, f"the engine at {{}} cannot make a folder in {literal}")
    unlike = f"at {{}}, {literal} is not the first engine's, or root cannot set owners in it"
    parallel.each(lambda engine: run(engine, owning, unlike), fleet.engines)


def gateways(plan: Plan, ground: Ground, labels: Mapping[str, str], image: str) -> list[Container]:
    """Describe each engine's gateway."""
    assert plan.spread
    folders, server = _folders(plan), str(IPv4Network(ground.subnet)[spread.FILE_SERVER])
    common = {"folders": list(folders.values()), "disks": _DISKS, "socket": Shared.GATEWAY}
    common |= {"server": server, "password": secrets.token_hex(16)}
    disks = {ground.prefix + name: f"{_DISKS}/{at}" for at, name in enumerate(folders)}

    def describe(serves: bool) -> Container:
        settings = json.dumps({**common, "serves": serves}).encode()
        return Container(
            image,
            network=ground.network,
            address=server if serves else None,
            dns="127.0.0.1",
            files={GATEWAY_SETTINGS: File(settings, 0o600)},
            volumes={f"{ground.prefix}shared": SHARED, **(disks if serves else {})},
            labels={**labels, inventory.ROLE: GATEWAY},
            capabilities=("SYS_ADMIN",),
            devices=("/dev/fuse",),
        )

    return [describe(not at) for at in range(len(plan.spread.memory))]


def gateway_name(ground: Ground) -> str:
    return ground.prefix + GATEWAY


def staged(plan: Plan, host: HostPlan) -> HostPlan:
    """Return a host without files in the shared folders, where the engine cannot put them.

    The founder has them aside, and copies them in once it has the folders.
    """
    if not plan.has_gateways:
        return host
    folders = tuple(f"{path}/" for path in _folders(plan).values())
    files = {path: file for path, file in host.files.items() if not path.startswith(folders)}
    if host.name == plan.spec.controller:
        files |= {STAGED + path: file for path, file in host.files.items() if path not in files}
    return replace(host, files=files)


def say_missing(fleet: Fleet, number: int, what: str) -> None:
    progress.say(f"{fleet.silence(number).problem.removesuffix('.')}, so {what}")
