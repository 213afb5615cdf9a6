"""The mounter: a container that gives a starting host the mounts which it may not make itself."""

from slurmbed.model.plan.container import Container
from slurmbed.model.plan.model import HostPlan
from slurmbed_images.protocol import Script, Variable


def describe(host: HostPlan, image: str, container: str) -> Container | None:
    """Return the mounter of a host that needs one. `container` names the host's."""
    if Variable.MOUNTS not in host.env:
        return None
    return Container(
        image,
        command=(Script.GIVE_MOUNTS, *host.env[Variable.MOUNTS].split()),
        capabilities=("SYS_ADMIN",),
        network_of=container,
    )
