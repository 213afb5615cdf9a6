"""A plan as a compose.yaml."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from slurmbed.base import private, progress
from slurmbed.base.errors import SpecError
from slurmbed.base.local_state import state_dir
from slurmbed.base.secrets import holds_secret
from slurmbed.live import provision
from slurmbed.live.mounts import check_points
from slurmbed.model.plan.archive import Archive
from slurmbed.model.plan.container import (
    NETWORK_OPTIONS,
    Container,
    Network,
    prefix_length,
    volumes,
)
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.runtime import SCRIPT
from slurmbed.model.spec import privacy
from slurmbed_configless import envelope
from slurmbed_images.files import File, pack
from slurmbed_images.layers import tags
from slurmbed_images.protocol import CONF_DIR, SHARED, Script, Variable

_HEADER = """\
# Written by `slurmbed compose`. Build the image with `slurmbed build`, and then:
#   docker compose up -d
#   docker compose exec submit as-user srun -N{nodes} hostname
#   docker compose down -v
"""
# The service that packs the hosts' files. No host's name can start like this.
_PACKER = "_files"
_SECRET = "files"
# Linux limits the size of a variable, and of all together.
_LARGEST_FILE, _ROOM = 100 << 10, 512 << 10


def image_name(plan: Plan, source: str) -> str:
    """Return a name that stays the same across releases, unless the spec changes the image."""
    chain = provision.chain(plan, source)
    if source in plan.found:
        return f"slurmbed:{plan.found[source].release}-{tags(chain)[-1][-8:]}"
    added = [layer for layer in chain if layer.name not in ("base", "slurm", "bridge", "top")]
    return f"slurmbed:{source}" + (f"-{tags(added)[-1][-8:]}" if added else "")


def render(plan: Plan) -> str:
    """Return the text. Files that cannot be in it are saved in an archive, which it names."""
    if plan.spec.state:
        raise SpecError(
            "Compose cannot restore a capture's reservations, states and usage; use `slurmbed up`"
        )
    if "power" in plan.spec.features:
        raise SpecError(
            "Compose cannot have the feature power, as nothing would start and stop the nodes' "
            "containers; use `slurmbed up`"
        )
    check_points(plan.spec)
    # Hosts have fixed addresses, so one such cluster runs on an engine at a time.
    subnet = provision.COMPOSE_SUBNET.supernet(new_prefix=prefix_length(plan))
    network = Network("cluster", str(subnet))
    settings = {
        "internal": True,
        "driver_opts": dict(NETWORK_OPTIONS),
        "ipam": {"config": [{"subnet": network.subnet}]},
    }
    files = {name: host.files for name, host in plan.machines.items()}
    founder = plan.spec.controller
    # It has no manifest: that is for `Cluster.attach`, and this cluster is Compose's to manage.
    archive = Archive.of(files | {founder: {**files[founder], **network.hosts_file(plan)}})
    inline, aside = _divide(plan, archive.members)
    services, mounters = {}, {}
    for name, host in plan.machines.items():
        image = image_name(plan, host.slurm)
        services[name] = _service(network.container(plan, host, image, archive.parts[name]))
        if Variable.MOUNTS in host.env:
            mounters[f"{name}.mounter"] = _service(network.mounter(host, image))
    services[founder]["depends_on"] = {_PACKER: {"condition": "service_completed_successfully"}}
    services[_PACKER] = _packer(services[founder]["image"], network, inline)
    document: dict[str, Any] = {
        "services": services | mounters,
        "networks": {network.name: settings},
        "volumes": {name: {} for name in volumes(plan.spec)},
    }
    if aside:
        services[_PACKER]["command"].append(f"/run/secrets/{_SECRET}")
        services[_PACKER]["secrets"] = [_SECRET]
        document["secrets"] = {_SECRET: {"file": _escape(str(_save(aside)))}}
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100)
    return _HEADER.format(nodes=len(plan.nodes)) + text


def _divide(plan: Plan, members: Mapping[str, File]) -> tuple[dict[str, File], dict[str, File]]:
    """Return the small text files that anyone may read, and the rest."""
    closed = _private_paths(plan)
    inline, aside, room = {}, {}, _ROOM
    for name, file in members.items():
        content = file.content
        fits = len(content) <= min(room, _LARGEST_FILE) and content.isascii() and 0 not in content
        # slurmbed's own slurmdbd.conf has that mode for Slurm's sake, and seldom a password.
        secret = private.is_private(file.mode) and holds_secret("", content)
        if fits and not secret and _path(name) not in closed:
            inline[name] = file
            room -= len(content)
        else:
            aside[name] = file
    return inline, aside


def _private_paths(plan: Plan) -> set[str]:
    """Return where the hosts have the user's private files, by themselves or in the envelope."""
    paths = privacy.private_paths(spec := plan.spec)
    packed = {f"{CONF_DIR}/{name}" for name in (SCRIPT, *(f"{stem}.py" for stem in spec.plugins))}
    if paths & packed:
        paths.add(f"{CONF_DIR}/{envelope.NAME}")
    if privacy.private_settings(spec):
        paths.add(f"{CONF_DIR}/slurm.conf")
    return paths


def _path(member: str) -> str:
    return "/" + member.partition("/")[2]


def _save(members: Mapping[str, File]) -> Path:
    """Write an archive that only this user can read, and say where."""
    content = pack(members, dated=False)
    path = state_dir() / "compose" / f"{private.digest(content)[:16]}.tar"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except OSError as error:
        raise SpecError(f"cannot write {path}: {error.strerror}") from None
    names = ", ".join(dict.fromkeys(map(_path, members)))
    progress.say(
        f"these files are private, large or binary, so Compose reads them from {path}: {names}"
    )
    return path


def _packer(image: str, network: Network, files: Mapping[str, File]) -> dict[str, Any]:
    """Return the service that makes the hosts' archive from its variables."""
    texts = (f"{f.mode:o} {f.uid} {name}\n{f.content.decode()}" for name, f in files.items())
    env = {f"{Variable.FILE}{number}": text for number, text in enumerate(texts)}
    shared = {network.shared_volume: SHARED}
    return _service(Container(image, command=(Script.PACK_FILES,), env=env, volumes=shared))


def _escape(text: str) -> str:
    """Keep Compose from putting a variable's value in."""
    return text.replace("$", "$$")


def _service(container: Container) -> dict[str, Any]:
    """Return a container in Compose's words, without the keys that are empty."""
    is_host = container.address is not None
    mounts = [f"{name}:{target}:nocopy" for name, target in container.volumes.items()]
    service = {
        "image": container.image,
        "hostname": container.hostname,
        "command": list(map(str, container.command)),
        "networks": is_host and {container.network: {"ipv4_address": container.address}},
        "network_mode": None if is_host else container.network,
        "dns": container.dns,
        "dns_search": is_host and ".",
        "cap_add": list(container.capabilities),
        "security_opt": container.unconfined,
        "cgroup": "private" if container.own_cgroups else None,
        "ulimits": is_host and {"nofile": container.open_files},
        "volumes": [*mounts, *container.binds],
        "tmpfs": [f"{path}:{settings}" for path, settings in container.tmpfs.items()],
        "environment": {str(key): _escape(text) for key, text in container.env.items()},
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
