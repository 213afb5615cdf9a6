"""A plan as a compose.yaml."""

from dataclasses import replace
from typing import Any

import yaml

from slurmbed.base.errors import SpecError
from slurmbed.live import containers
from slurmbed.model.plan.container import CAPABILITIES, OPEN_FILES, environment
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import MANIFEST, NETWORK_OPTIONS, VOLUMES, HostPlan, Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import tags

# Hosts have fixed addresses, so one such cluster runs on an engine at a time.
SUBNET = "198.19.254.0/23"

_HEADER = """\
# Written by `slurmbed compose`. Build the image with `slurmbed build`, and then:
#   docker compose up -d
#   docker compose exec submit as-user srun -N{nodes} hostname
#   docker compose down -v
"""


def image_name(spec: Spec, plan: Plan, slurm: str) -> str:
    """Return a name that stays the same across releases, unless the spec adds to the image."""
    chain = containers.chain(spec, plan, slurm)
    added = [layer for layer in chain if layer.name not in ("base", "bridge", "top")]
    return f"slurmbed:{slurm}" + (f"-{tags(added)[-1][-8:]}" if added else "")


def render(spec: Spec) -> str:
    plan = make_plan(spec, SUBNET)
    network = {
        "internal": True,
        "driver_opts": dict(NETWORK_OPTIONS),
        "ipam": {"config": [{"subnet": plan.subnet}]},
    }
    document = {
        "services": {name: _service(spec, plan, host) for name, host in plan.hosts.items()},
        "networks": {"cluster": network},
        "volumes": {name: {} for name in VOLUMES},
    }
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100)
    return _HEADER.format(nodes=len(plan.named("node"))) + text


def _service(spec: Spec, plan: Plan, host: HostPlan) -> dict[str, Any]:
    # The manifest is for `Cluster.attach`, and Compose's cluster is Compose's to manage.
    files = {path: file for path, file in host.files.items() if path != MANIFEST}
    env, too_large = environment(replace(host, files=files))
    if too_large:
        raise SpecError(f"Compose can carry only small ASCII files, not {', '.join(too_large)}")
    volumes = [f"{name}:{target}:nocopy" for name, target in VOLUMES.items()]
    service = {
        "image": image_name(spec, plan, host.slurm),
        "hostname": host.name,
        "networks": {"cluster": {"ipv4_address": host.address}},
        "dns": host.dns,
        "dns_search": ".",
        "cap_add": list(CAPABILITIES),
        "ulimits": {"nofile": OPEN_FILES},
        "volumes": [*volumes, *host.binds],
        "tmpfs": [f"{path}:{settings}" for path, settings in host.tmpfs.items()],
        "environment": {key: value.replace("$", "$$") for key, value in env.items()},
    }
    return {key: value for key, value in service.items() if value}


class _Dumper(yaml.SafeDumper):
    """Writes files as blocks, and short lists on one line."""


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


def _list(dumper: yaml.SafeDumper, items: list[Any]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)
