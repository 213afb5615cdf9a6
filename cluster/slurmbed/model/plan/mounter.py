"""The mounter: a container that gives a starting host the mounts which it may not make itself."""

from slurmbed.model.plan.container import Container, Network
from slurmbed.model.plan.model import HostPlan
from slurmbed_images.protocol import SHARED, Script, Variable


def describe(host: HostPlan, network: Network, image: str) -> Container:
    """Return the mounter of a host that has the variable `MOUNTS`."""
    return Container(
        image,
        command=(Script.GIVE_MOUNTS, host.name, *host.env[Variable.MOUNTS].split()),
        volumes={network.shared_volume: SHARED},
        capabilities=("SYS_ADMIN",),
    )
