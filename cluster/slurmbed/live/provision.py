"""Make on an engine what a cluster's containers need: images, volumes and a network."""

import os
import random
from collections.abc import Mapping
from ipaddress import IPv4Network

from slurmbed.base.errors import EngineError, SpecError
from slurmbed.engine import images, inventory
from slurmbed.engine.client import Engine, Refused
from slurmbed.model.plan.container import VOLUMES, Ground
from slurmbed.model.plan.make import image_layers
from slurmbed.model.plan.model import Plan
from slurmbed_images.layers import Layer

# Reserved for network tests, so that no site uses it and Docker's own pools leave it alone.
_POOL = "198.18.0.0/15"
_PREFIX = 23


def chain(plan: Plan, slurm: str) -> list[Layer]:
    return image_layers(plan, slurm, os.environ.get("SLURMBED_MIRROR", ""))


def ensure_images(engine: Engine, plan: Plan) -> dict[str, str]:
    """Return the image for each Slurm version in the plan, building those that are missing."""
    versions = sorted({host.slurm for host in plan.hosts.values()})
    return {slurm: images.ensure(engine, chain(plan, slurm)) for slurm in versions}


def ground_of(cluster_id: str, subnet: str) -> Ground:
    return Ground(f"slurmbed.{cluster_id}", subnet, f"slurmbed.{cluster_id}.")


def create_volumes(engine: Engine, labels: Mapping[str, str]) -> None:
    for name in VOLUMES:
        engine.create_volume(ground_of(labels[inventory.ID], "").prefix + name, labels)


def create_network(engine: Engine, labels: Mapping[str, str]) -> Ground:
    """Create a cluster's network on a free subnet."""
    pool = os.environ.get("SLURMBED_ADDRESS_POOL") or _POOL
    try:
        subnets = [str(each) for each in IPv4Network(pool).subnets(new_prefix=_PREFIX)]
    except ValueError:
        raise SpecError(f"SLURMBED_ADDRESS_POOL={pool} is not a /{_PREFIX} or larger") from None
    random.SystemRandom().shuffle(subnets)
    for ground in (ground_of(labels[inventory.ID], subnet) for subnet in subnets):
        try:
            engine.create_network(ground.network, ground.subnet, labels)
        except Refused as error:
            if "overlap" not in str(error).lower():
                raise
        else:
            return ground
    raise EngineError(
        f"the address pool {pool} has no free subnet. Remove clusters (`slurmbed ls`, "
        "`slurmbed down`), or name a larger pool in SLURMBED_ADDRESS_POOL."
    )
