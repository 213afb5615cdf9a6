"""Make the containers of a cluster's machines, and start them."""

from collections.abc import Iterable
from dataclasses import replace
from http import HTTPStatus

from slurmbed.base.errors import SpecError
from slurmbed.engine import images, labels
from slurmbed.engine.errors import Refused
from slurmbed.live import gateways, mounts, provision, several
from slurmbed.live.beside import Beside
from slurmbed.live.containers import Containers
from slurmbed.model.plan import cloud
from slurmbed.model.plan.archive import Archive
from slurmbed.model.plan.container import Container
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed_images.protocol import ARCHIVE, Variable


def image_for(containers: Containers, plan: Plan, source: str) -> str:
    """Return the image for one of a plan's sources, which the first use builds."""
    engine = containers.fleet.first
    settled = provision.settle(engine, plan)
    image = images.ensure(engine, provision.chain(settled, source))
    mounts.check_image(engine, settled, image)
    several.copy_images(containers.fleet, [image])
    return image


def pack(containers: Containers, hosts: Iterable[HostPlan]) -> Archive:
    """Return one archive with the files of those of the hosts that start at once."""
    plan = containers.plan
    awake = (host for host in hosts if not cloud.starts_off(host))
    files = {host.name: gateways.files_of(plan, host) for host in awake}
    if (founder := plan.spec.controller) in files:
        files[founder] = {**files[founder], **containers.network.founding_files(plan)}
    return Archive.of(files)


def create(
    containers: Containers, host: HostPlan, image: str, *, running: bool | None = None
) -> None:
    """Create a machine's container, and by default start it unless it starts powered down."""
    own = {labels.HOST: host.name, labels.ROLE: host.role, labels.SLURM: str(host.build.release)}
    if host.carries:
        own[labels.CARRIES] = str(len(host.carries))
    described = replace(_describe(containers, host, image), labels=containers.labels | own)
    name = containers.name_of(host.name)
    try:
        containers.ids[host.name] = containers.fleet.ask_one(
            host.engine, lambda engine: engine.create_container(name, described)
        )
    except Refused as error:
        is_taken = error.status == HTTPStatus.CONFLICT
        raise (name_taken(containers.name) if is_taken else error) from None
    if not cloud.starts_off(host) if running is None else running:
        start(containers, host)


def start(containers: Containers, host: HostPlan) -> None:
    """Start a machine's container, with the gateways and the mounter that it needs."""
    network = containers.network
    if containers.plan.has_gateways and not containers.boot_archive:
        # An engine may have been restarted.
        for number in sorted({0, host.engine}):
            containers.fleet.ask_one(number, lambda engine: gateways.start(engine, network))
    if Variable.MOUNTS not in host.env:
        containers.control("start", host.name)
        return
    beside = Beside(containers, host.name)
    beside.start_with_mounter()
    # A carrier asks for them only once it has its files, which `readiness` may have to send.
    if not host.carries:
        beside.await_mounts()


def _describe(containers: Containers, host: HostPlan, image: str) -> Container:
    plan, network = containers.plan, containers.network
    if cloud.starts_off(host):
        # Files that came with the first start would replace those published before it.
        described = network.container(plan, host, image, ())
        return replace(described, files=gateways.files_of(plan, host))
    archive = containers.boot_archive or pack(containers, [host])
    described = network.container(plan, host, image, archive.parts[host.name])
    if containers.boot_archive and host.name != plan.spec.controller:
        # The founder brings that one for all.
        return described
    return replace(described, files={ARCHIVE: archive.file()})


def name_taken(name: str) -> SpecError:
    return SpecError(
        f"a cluster named {name!r} exists. Choose another name, or remove it with "
        f"`slurmbed down --name {name}`."
    )
