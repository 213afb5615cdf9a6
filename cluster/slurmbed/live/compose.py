"""A plan as a compose.yaml."""

from typing import Any

import yaml

from slurmbed.base.errors import SpecError
from slurmbed.live import provision
from slurmbed.model.plan import mounter
from slurmbed.model.plan.container import NETWORK_OPTIONS, Ground, prefix_length, volumes
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed_images.layers import tags

_HEADER = """\
# Written by `slurmbed compose`. Build the image with `slurmbed build`, and then:
#   docker compose up -d
#   docker compose exec submit as-user srun -N{nodes} hostname
#   docker compose down -v
"""


def image_name(plan: Plan, source: str) -> str:
    """Return a name that stays the same across releases, unless the spec changes the image."""
    chain = provision.chain(plan, source)
    if source in plan.found:
        return f"slurmbed:{plan.found[source].release}-{tags(chain)[-1][-8:]}"
    added = [layer for layer in chain if layer.name not in ("base", "slurm", "bridge", "top")]
    return f"slurmbed:{source}" + (f"-{tags(added)[-1][-8:]}" if added else "")


def render(plan: Plan) -> str:
    if "power" in plan.spec.features:
        raise SpecError(
            "Compose cannot have the feature power, as nothing would start and stop the nodes' "
            "containers; use `slurmbed up`"
        )
    # Hosts have fixed addresses, so one such cluster runs on an engine at a time.
    subnet = provision.COMPOSE_SUBNET.supernet(new_prefix=prefix_length(plan))
    ground = Ground("cluster", str(subnet))
    network = {
        "internal": True,
        "driver_opts": dict(NETWORK_OPTIONS),
        "ipam": {"config": [{"subnet": ground.subnet}]},
    }
    services = {name: _service(plan, ground, host) for name, host in plan.machines.items()}
    document = {
        "services": services | _mounters(plan),
        "networks": {ground.network: network},
        "volumes": {name: {} for name in volumes(plan.spec)},
    }
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100)
    return _HEADER.format(nodes=len(plan.nodes)) + text


def _service(plan: Plan, ground: Ground, host: HostPlan) -> dict[str, Any]:
    # It has no manifest: that is for `Cluster.attach`, and this cluster is Compose's to manage.
    image = image_name(plan, host.slurm)
    container = ground.container(plan, host, image, ground.hosts_file(plan))
    if too_large := container.files:
        raise SpecError(f"Compose can carry only small ASCII files, not {', '.join(too_large)}")
    mounts = [f"{name}:{target}:nocopy" for name, target in container.volumes.items()]
    service = {
        "image": container.image,
        "hostname": container.hostname,
        "networks": {container.network: {"ipv4_address": container.address}},
        "dns": container.dns,
        "dns_search": ".",
        "cap_add": list(container.capabilities),
        "security_opt": container.unconfined,
        "cgroup": "private" if container.own_cgroups else None,
        "ulimits": {"nofile": container.open_files},
        "volumes": [*mounts, *container.binds],
        "tmpfs": [f"{path}:{settings}" for path, settings in container.tmpfs.items()],
        "environment": {str(key): text.replace("$", "$$") for key, text in container.env.items()},
    }
    return {key: value for key, value in service.items() if value}


def _mounters(plan: Plan) -> dict[str, Any]:
    """Return a service that runs once for each host that waits for mounts."""
    return {
        f"{name}.mounter": {
            "image": container.image,
            "command": list(map(str, container.command)),
            "network_mode": f"service:{container.network_of}",
            "cap_add": list(container.capabilities),
            "security_opt": container.unconfined,
        }
        for name, host in plan.machines.items()
        if (container := mounter.describe(host, image_name(plan, host.slurm), name))
    }


class _Dumper(yaml.SafeDumper):
    """Writes files as blocks, and short lists on one line."""


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


def _list(dumper: yaml.SafeDumper, items: list[Any]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)
