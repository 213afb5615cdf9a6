"""Put a plan on an engine: its images, its network and its hosts."""

import os
import random
from ipaddress import IPv4Network
from typing import Any

from slurmbed.base.errors import EngineError, SpecError
from slurmbed.engine import images, inventory
from slurmbed.engine.client import Engine, Refused
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.container import CAPABILITIES, OPEN_FILES, environment
from slurmbed.model.plan.make import image_layers
from slurmbed.model.plan.model import VOLUMES, HostPlan, Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import Layer

# Reserved for network tests, so that no site uses it and Docker's own pools leave it alone.
_POOL = "198.18.0.0/15"
_PREFIX = 23


def chain(spec: Spec, plan: Plan, slurm: str) -> list[Layer]:
    return image_layers(spec, plan, slurm, os.environ.get("SLURMBED_MIRROR", ""))


def ensure_images(engine: Engine, spec: Spec, plan: Plan) -> dict[str, str]:
    """Return the image for each Slurm version in the plan, building those that are missing."""
    versions = sorted({host.slurm for host in plan.hosts.values()})
    return {slurm: images.ensure(engine, chain(spec, plan, slurm)) for slurm in versions}


def create_volumes(engine: Engine, labels: dict[str, str]) -> None:
    for name in VOLUMES:
        engine.create_volume(_volume(labels[inventory.ID], name), labels)


def create_network(engine: Engine, labels: dict[str, str]) -> str:
    """Create a cluster's network on a free subnet, and return that."""
    pool = os.environ.get("SLURMBED_ADDRESS_POOL") or _POOL
    try:
        subnets = [str(each) for each in IPv4Network(pool).subnets(new_prefix=_PREFIX)]
    except ValueError:
        raise SpecError(f"SLURMBED_ADDRESS_POOL={pool} is not a /{_PREFIX} or larger") from None
    random.SystemRandom().shuffle(subnets)
    for subnet in subnets:
        try:
            engine.create_network(_network(labels[inventory.ID]), subnet, labels)
        except Refused as error:
            if "overlap" not in str(error).lower():
                raise
        else:
            return subnet
    raise EngineError(
        f"the address pool {pool} has no free subnet. Remove clusters (`slurmbed ls`, "
        "`slurmbed down`), or name a larger pool in SLURMBED_ADDRESS_POOL."
    )


def start_host(deployment: Deployment, host: HostPlan, image: str, labels: dict[str, str]) -> None:
    """Create one host's container and start it. `labels` are the whole cluster's."""
    engine = deployment.engine
    env, files = environment(host)
    config = _config(deployment.id, host, image, env, labels)
    try:
        container = engine.create_container(f"slurmbed.{deployment.name}.{host.name}", config)
    except Refused as error:
        if error.status == 409:
            raise name_taken(deployment.name) from None
        raise
    deployment.containers[host.name] = container
    if files:
        engine.put_files(container, files)
    engine.control("start", container)


def cluster_labels(deployment: Deployment) -> dict[str, str]:
    """Return the labels that a running cluster was made with."""
    network, *_ = deployment.engine.networks(f"{inventory.ID}={deployment.id}")
    return {key: value for key, value in network.labels.items() if key.startswith("slurmbed.")}


def name_taken(name: str) -> SpecError:
    return SpecError(
        f"a cluster named {name!r} exists. Choose another name, or remove it with "
        f"`slurmbed down --name {name}`."
    )


def _network(cluster_id: str) -> str:
    return f"slurmbed.{cluster_id}"


def _volume(cluster_id: str, name: str) -> str:
    return f"slurmbed.{cluster_id}.{name}"


def _config(
    cluster_id: str, host: HostPlan, image: str, env: dict[str, str], labels: dict[str, str]
) -> dict[str, Any]:
    volumes = [
        {
            "Type": "volume",
            "Source": _volume(cluster_id, name),
            "Target": target,
            "VolumeOptions": {"NoCopy": True, "Labels": labels},
        }
        for name, target in VOLUMES.items()
    ]
    own = {inventory.HOST: host.name, inventory.ROLE: host.role, inventory.SLURM: host.slurm}
    network = _network(cluster_id)
    return {
        "Image": image,
        "Hostname": host.name,
        "Env": [f"{key}={value}" for key, value in env.items()],
        "Labels": labels | own,
        "HostConfig": {
            "NetworkMode": network,
            "Mounts": volumes,
            "Binds": list(host.binds),
            "Tmpfs": dict(host.tmpfs),
            "CapAdd": list(CAPABILITIES),
            "Dns": [host.dns],
            "DnsSearch": ["."],
            "Ulimits": [{"Name": "nofile", "Soft": OPEN_FILES, "Hard": OPEN_FILES}],
        },
        "NetworkingConfig": {
            "EndpointsConfig": {network: {"IPAMConfig": {"IPv4Address": host.address}}}
        },
    }
