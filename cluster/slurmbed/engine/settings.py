"""A container in the words of an engine's API, such that it comes out the same on each."""

import contextlib
from collections.abc import Collection, Mapping
from typing import Any

from slurmbed.base.local_state import file_lock, state_dir
from slurmbed.model.plan.container import Container

OWN_CGROUPS = "slurmbed.cgroups"
# Those that every container has under Docker, and not under every Podman. sshd needs the last two.
_DOCKERS_OWN = ("MKNOD", "NET_RAW", "AUDIT_WRITE", "SYS_CHROOT")


def for_docker(container: Container) -> dict[str, Any]:
    # Should a volume have been removed meanwhile, its successor can be found and removed too.
    options = {"NoCopy": True, "Labels": dict(container.labels)}
    limit = container.open_files
    endpoint = {container.network: {"IPAMConfig": {"IPv4Address": container.address}}}
    return {
        "Image": container.image,
        "Hostname": container.hostname,
        "Cmd": container.command or None,
        "Env": [f"{key}={value}" for key, value in container.env.items()],
        "Labels": {**container.labels, **({OWN_CGROUPS: "1"} if container.own_cgroups else {})},
        "HostConfig": {
            "NetworkMode": container.network,
            "Mounts": [
                {"Type": "volume", "Source": name, "Target": target, "VolumeOptions": options}
                for name, target in container.volumes.items()
            ],
            "Binds": container.binds,
            # The engine's default may be one that cannot be read back.
            "LogConfig": {"Type": "json-file"},
            "Tmpfs": dict(container.tmpfs),
            "CapAdd": container.capabilities,
            "SecurityOpt": container.unconfined,
            "Devices": [
                {"PathOnHost": path, "PathInContainer": path, "CgroupPermissions": "rw"}
                for path in container.devices
            ],
            "PidMode": f"container:{container.processes_of}" if container.processes_of else "",
            "CgroupnsMode": "private" if container.own_cgroups else "",
            "Ulimits": [{"Name": "nofile", "Soft": limit, "Hard": limit}],
            **({"Dns": [container.dns], "DnsSearch": ["."]} if container.dns else {}),
        },
        "NetworkingConfig": {"EndpointsConfig": endpoint if container.address else {}},
    }


def fit_to_podman(
    config: dict[str, Any], container: Container, rootless: bool, controllers: Collection[str]
) -> None:
    host = config["HostConfig"]
    volumes = [f"{name}:{target}:nocopy" for name, target in container.volumes.items()]
    host |= {"Mounts": [], "Binds": [*volumes, *container.binds]}
    # Its default is too low for light nodes. Only 0 does without the controller.
    host["PidsLimit"] = -1 if "pids" in controllers else 0
    host["CapAdd"] = [*container.capabilities, *_DOCKERS_OWN]
    if container.mount_uid is not None and rootless:
        own = f"keep-id:uid={container.mount_uid},gid={container.mount_uid}"
        beside = container.processes_of or container.users_of
        host["UsernsMode"] = f"container:{beside}" if beside else own
        config["User"] = "0:0"


def turn_to_create(config: Mapping[str, Any]) -> contextlib.AbstractContextManager[object]:
    """A Podman that looks up the user's ids for two containers at once loses some, or crashes."""
    if config["HostConfig"].get("UsernsMode", "").startswith("keep-id"):
        return file_lock(state_dir() / "locks" / "keep-id")
    return contextlib.nullcontext()
