"""A plan: every host of a cluster, with its address, files and daemons."""

from collections.abc import Mapping
from dataclasses import dataclass, field

CONF_DIR = "/etc/slurm"
LIB = "/usr/lib/slurmbed"
SHARED = "/var/lib/slurmbed"
# Each host has a folder here, with its daemons' logs, pids and exit statuses.
HOST_FOLDERS = f"{SHARED}/hosts"
SPOOL = "/var/spool/slurmd"
MANIFEST = "/etc/slurmbed/cluster.json"
SLURM_UID = 64030
USER = "user1"

VOLUMES = {"shared": SHARED, "home": "/home"}
# With no address on the bridge, not even the machine that runs the engine is within reach.
NETWORK_OPTIONS = {"com.docker.network.bridge.inhibit_ipv4": "true"}


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int = 0o644
    uid: int = 0


@dataclass(frozen=True)
class HostPlan:
    """One container. `role` is `controller`, `submit`, `node`, or a feature's own word."""

    name: str
    role: str
    slurm: str
    address: str
    daemons: tuple[str, ...]
    env: Mapping[str, str]
    files: Mapping[str, File] = field(repr=False)
    binds: tuple[str, ...]
    tmpfs: Mapping[str, str]
    dns: str


@dataclass(frozen=True)
class Plan:
    """`hosts` starts with the controller. A boot waits for each of `services` to be announced."""

    subnet: str
    hosts: Mapping[str, HostPlan]
    services: tuple[str, ...]
    packages: tuple[str, ...]

    def named(self, role: str) -> list[str]:
        """Return the names of the hosts with a role."""
        return [host.name for host in self.hosts.values() if host.role == role]
