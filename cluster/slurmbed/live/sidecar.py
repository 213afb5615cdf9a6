"""The sidecar: a container with the shared volume that is no host, so no fault or reset ends it.

The first engine gets one with the cluster's first change, and each further engine at the boot.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus

from slurmbed.base.errors import SlurmbedError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.client import Resource
from slurmbed.engine.errors import Refused
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.engine.labels import ID, ROLE
from slurmbed.live.containers import Containers
from slurmbed.model.plan import accounts
from slurmbed.model.plan.container import Container
from slurmbed.model.plan.model import Plan
from slurmbed_images.files import File
from slurmbed_images.protocol import MANIFEST, SHARED


def create(containers: Containers, number: int, image: str) -> None:
    """Create an engine's sidecar, without starting it."""
    described = _describe(containers, image)
    containers.fleet.engines[number].create_container(containers.network.sidecar, described)


def exists(containers: Containers) -> bool:
    """Say whether the first engine has one. Until it has, no host was stopped or replaced."""
    return _find(containers, 0) is not None


def execute(containers: Containers, argv: Sequence[str]) -> ExecSocket:
    """Start a program in the first engine's sidecar, which is made and started if need be."""
    engine, name = containers.fleet.first, containers.network.sidecar
    hosts = list(containers.found().values())
    if not hosts and containers.is_gone():
        raise SlurmbedError(f"the cluster {containers.name!r} has been removed")

    def start() -> ExecSocket | NotYet:
        try:
            engine.control("start", name)
        except Refused as error:
            if error.status != HTTPStatus.NOT_FOUND or not hosts:
                raise
            try:
                create(containers, 0, hosts[0].image)
            except Refused as second:
                # Unless another process is creating it.
                if second.status != HTTPStatus.CONFLICT:
                    raise
            return NotYet(str(error))
        return engine.exec_socket(name, argv)

    return wait_for("the cluster's sidecar", start, 120)


def store_manifest(containers: Containers, plan: Plan | None) -> None:
    """Leave a plan with the sidecar for as long as there may be no controller, or end that."""
    manifest = containers.network.founding_files(plan)[MANIFEST] if plan else File(b"")
    containers.fleet.first.put_files(containers.network.sidecar, {MANIFEST: manifest})


def read_volume(containers: Containers, number: int, path: str) -> dict[str, bytes]:
    """Read from an engine's shared volume, with no need of a host that runs."""
    if not number:
        return containers.get_files("controller", path)
    name = containers.network.sidecar
    return containers.fleet.ask_one(number, lambda engine: engine.get_files(name, path))


def write_volume(containers: Containers, number: int, files: Mapping[str, File]) -> None:
    holder = containers.network.sidecar if number else containers.id_of("controller")
    containers.fleet.ask_one(number, lambda engine: engine.put_files(holder, files))


def run_at_volume(containers: Containers, number: int, argv: Sequence[str]) -> str:
    """Run a program that needs only an engine's shared volume, and return what it prints."""
    if not (sidecar := _find(containers, number)):
        raise SlurmbedError(f"the cluster {containers.name!r} has been removed")
    described = replace(_describe(containers, sidecar.image), command=tuple(argv))
    return containers.fleet.engines[number].run(containers.network.sidecar, described)


def _find(containers: Containers, number: int) -> Resource | None:
    label = f"{ID}={containers.id}"
    found = containers.fleet.ask_one(number, lambda engine: engine.containers(label))
    # Hosts and the gateway have a role.
    return next((container for container in found if ROLE not in container.labels), None)


def _describe(containers: Containers, image: str) -> Container:
    return Container(
        image,
        command=("sleep", "infinity"),
        volumes={containers.network.shared_volume: SHARED},
        labels=containers.labels,
        mount_uid=accounts.mount_owner(containers.plan.spec),
    )
