"""The container on each of several engines that brings its hosts the homes and shared folders."""

import json
import secrets
from collections.abc import Mapping
from ipaddress import IPv4Network

from slurmbed.base.errors import BootError, EngineError
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.engine.labels import ID, ROLE
from slurmbed.live import provision
from slurmbed.model.plan import spread
from slurmbed.model.plan.container import Container, Network, folders
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed_images.files import File
from slurmbed_images.layers import tags
from slurmbed_images.protocol import GATEWAY_SETTINGS, SHARED, STAGED, Shared

_DISKS, _ROLE = "/disks", "gateway"


def describe(plan: Plan, network: Network, labels: Mapping[str, str]) -> list[Container]:
    """Describe each engine's gateway. The first's serves the folders."""
    assert plan.spread
    image = tags(provision.gateway())[-1]
    shared, server = folders(plan.spec), str(IPv4Network(network.subnet)[spread.FILE_SERVER])
    common = {"folders": list(shared.values()), "disks": _DISKS, "socket": Shared.GATEWAY}
    common |= {"server": server, "password": secrets.token_hex(16)}
    disks = {network.prefix + name: f"{_DISKS}/{at}" for at, name in enumerate(shared)}

    def one(serves: bool) -> Container:
        settings = json.dumps({**common, "serves": serves}).encode()
        return Container(
            image,
            network=network.name,
            address=server if serves else None,
            dns="127.0.0.1",
            files={GATEWAY_SETTINGS: File(settings, 0o600)},
            volumes={network.shared_volume: SHARED, **(disks if serves else {})},
            labels={**labels, ROLE: _ROLE},
            capabilities=("SYS_ADMIN",),
            devices=("/dev/fuse",),
        )

    return [one(not at) for at in range(len(plan.spread.memory))]


def start(engine: Engine, network: Network, new: Container | None = None) -> None:
    """Start an engine's gateway, unless it runs. It stops only with its engine."""
    try:
        if new:
            engine.create_container(network.prefix + _ROLE, new)
        engine.control("start", network.prefix + _ROLE)
    except Refused as error:
        raise EngineError(f"the engine at {engine.url} cannot share the homes: {error}") from None


def check(engine: Engine, cluster_id: str) -> None:
    for container in engine.containers(f"{ID}={cluster_id}"):
        if container.labels.get(ROLE) == _ROLE and container.state == "exited":
            lines = engine.output(container.id).rstrip()
            raise BootError(f"the engine at {engine.url} cannot share the homes:\n{lines}")


def files_of(plan: Plan, host: HostPlan) -> dict[str, File]:
    """Return a host's files but those in the shared folders, where the engine cannot put them.

    The founder has them aside, and copies them in once it has the folders.
    """
    if not plan.has_gateways:
        return host.files
    within = tuple(f"{path}/" for path in folders(plan.spec).values())
    files = {path: file for path, file in host.files.items() if not path.startswith(within)}
    if host.name == plan.spec.controller:
        files |= {STAGED + path: file for path, file in host.files.items() if path not in files}
    return files
