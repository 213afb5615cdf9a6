"""The one description of a container, which the engine and Compose each render."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from ipaddress import IPv4Network

from slurmbed.model.plan import accounts, light
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import HOMES, MANIFEST, SHARED, Script, Shared, Variable

MANIFEST_VERSION = 1
# With no address on the bridge, not even the machine that runs the engine is within reach.
NETWORK_OPTIONS = {"com.docker.network.bridge.inhibit_ipv4": "true"}

# Faults change a host's firewall. Slurm's daemons read the /proc entries of users' processes to
# account for them, and set their CPU affinity and priority.
CAPABILITIES = ("NET_ADMIN", "SYS_PTRACE", "SYS_NICE")


@dataclass(frozen=True)
class Container:
    """`volumes` has mount points by name. `files` are copied in before the start.

    It sees the `processes_of` another container, if that is named. Under a rootless Podman, the
    user who runs it has the uid `mount_uid` in it, or else 0. A cluster's containers have the same.
    """

    image: str
    hostname: str = ""
    command: tuple[str, ...] = ()
    network: str = "none"
    address: str | None = None
    dns: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, File] = field(default_factory=dict, repr=False)
    volumes: Mapping[str, str] = field(default_factory=dict)
    binds: tuple[str, ...] = ()
    tmpfs: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    capabilities: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    processes_of: str | None = None
    # Another container, whose user namespace it joins if `mount_uid` gives that one its own.
    users_of: str | None = None
    mount_uid: int | None = None
    # Whether the top of /sys/fs/cgroup is the container's own cgroup on cgroup v1, as on v2.
    own_cgroups: bool = False
    # Slurm closes every possible descriptor in places, so Docker's limit of a billion is too high.
    open_files: int = 16384

    @property
    def unconfined(self) -> list[str]:
        """The filters that are lifted: AppArmor's forbids a mount, and seccomp's a container."""
        admin = "SYS_ADMIN" in self.capabilities
        lifted = {"apparmor": admin, "seccomp": admin and self.own_cgroups}
        return [f"{name}=unconfined" for name, lift in lifted.items() if lift]


def volumes(spec: Spec) -> dict[str, str]:
    """Return the folders that all hosts share, by the names of their volumes."""
    more = {f"folder{number}": path for number, path in enumerate(spec.shared, 1)}
    return {"shared": SHARED, "home": HOMES, **more}


def folders(spec: Spec) -> dict[str, str]:
    """Return those of the `volumes` that are the users', and so are one over several engines."""
    return {name: path for name, path in volumes(spec).items() if path != SHARED}


@dataclass(frozen=True)
class Network:
    """A cluster's network. The names of its volumes start with `prefix`."""

    name: str
    subnet: str
    prefix: str = ""

    @property
    def sidecar(self) -> str:
        """The name of the container that reaches the shared volume and is no host."""
        return f"{self.prefix}sidecar"

    @property
    def shared_volume(self) -> str:
        return f"{self.prefix}shared"

    def address(self, host: HostPlan) -> str:
        return str(self._addresses[host.number])

    @cached_property
    def _addresses(self) -> IPv4Network:
        return IPv4Network(self.subnet)

    def hosts_file(self, plan: Plan) -> dict[str, File]:
        known = {**plan.machines, **plan.hosts}
        table = "".join(f"{self.address(host)} {name}\n" for name, host in known.items())
        return {f"{Shared.ETC}/hosts": File(f"127.0.0.1 localhost\n{table}".encode())}

    def founding_files(self, plan: Plan) -> dict[str, File]:
        """Return the hosts' addresses, and the manifest from which any process can attach."""
        manifest = {"version": MANIFEST_VERSION, "subnet": self.subnet, **_stored(plan)}
        return self.hosts_file(plan) | {MANIFEST: File(json.dumps(manifest).encode(), 0o600)}

    def container(self, plan: Plan, host: HostPlan, image: str, parts: Sequence[str]) -> Container:
        """Describe a host, whose files are these `parts` of an `Archive`."""
        cgroups = Variable.CGROUPS in host.env
        admin = cgroups and plan.spec.has("cgroups")
        server = self.address(plan.hosts[host.dns]) if host.dns else None
        return Container(
            image,
            hostname=host.name,
            network=self.name,
            address=self.address(host),
            # Nothing answers on loopback, so a name from outside fails at once and goes nowhere.
            dns=server or "127.0.0.1",
            env={
                Variable.DAEMONS: " ".join(host.daemons),
                **host.env,
                **({Variable.NAME_SERVER: server} if server else {}),
                **self._light(plan, host),
                **({Variable.GATEWAY: "1"} if plan.has_gateways else {}),
                **({Variable.PARTS: " ".join(parts)} if parts else {}),
            },
            volumes={self.prefix + name: target for name, target in volumes(plan.spec).items()},
            binds=host.binds,
            tmpfs=host.tmpfs,
            capabilities=(*CAPABILITIES, "SYS_ADMIN") if admin else CAPABILITIES,
            own_cgroups=cgroups,
            mount_uid=accounts.mount_owner(plan.spec),
        )

    def mounter(self, host: HostPlan, image: str) -> Container:
        """Describe the container that gives a host the `MOUNTS` which it may not make itself."""
        return Container(
            image,
            command=(Script.GIVE_MOUNTS, host.name, *host.env[Variable.MOUNTS].split()),
            volumes={self.shared_volume: SHARED},
            capabilities=("SYS_ADMIN",),
        )

    def _light(self, plan: Plan, host: HostPlan) -> dict[str, str]:
        """Return the variables that tell a container where the light nodes are."""
        env: dict[str, str] = {}
        size = _prefix(light.BLOCK)
        if blocks := [f"{n}={self.address(host)}/{size}" for n, host in plan.carriers.items()]:
            env[Variable.BLOCKS] = " ".join(blocks)
        if host.carries:
            env[Variable.CARRIES] = " ".join(
                [str(int(self._addresses[host.number])), *host.carries]
            )
        return env


def _stored(plan: Plan) -> dict[str, object]:
    """Return all that a plan is made from."""
    stored: dict[str, object] = {"spec": plan.spec.model_dump(mode="json", exclude_defaults=True)}
    stored["found"] = {source: asdict(build) for source, build in plan.found.items()}
    if plan.spread:
        stored["spread"] = asdict(plan.spread)
    if plan.first:
        stored["first"] = _stored(plan.first)
    return stored


def prefix_length(plan: Plan) -> int:
    """Return that of the smallest subnet with room for the hosts, and for full nodes to join."""
    # The last address is for broadcasts.
    return _prefix(max(512, *(host.number + 2 for host in plan.hosts.values())))


def _prefix(addresses: int) -> int:
    return 32 - (addresses - 1).bit_length()
