"""A plan: every host of a cluster with its files and daemons."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.build import Build
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File

SLURM_UID = 64030
USER = "user1"


@dataclass
class HostPlan:
    """A host or a carrier. A `Draft` fills it in, and nothing changes it once it is in a `Plan`.

    `role` is `controller`, `submit`, `node`, or a feature's own word. `slurm` is the source of its
    `build`. `daemons` are scripts in the image's daemons folder, which all start at once.
    """

    name: str
    role: str
    slurm: str
    build: Build
    daemons: list[str]
    number: int = 0  # Its place in the cluster's subnet.
    engine: int = 0  # The number of the engine that it is on.
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, File] = field(default_factory=dict, repr=False)
    binds: tuple[str, ...] = ()
    tmpfs: dict[str, str] = field(default_factory=dict)
    dns: str | None = None  # The host that runs its name server.
    port: str = ""  # That of a node's slurmd.
    # Whether a node's hardware may differ from its line in slurm.conf, so that Slurm refuses it.
    may_differ: bool = False
    # A light node has no container but that of its carrier, which is no host of the cluster's.
    carrier: str | None = None
    carries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """`hosts` starts with the controller. A boot waits for each of `services` to be announced.

    `found` has the builds that were looked at, and `packages` what apt must add, both by source.
    The sources that are `unseen` have yet to be looked at, and their builds are guesses. Only a
    cluster over several engines has a `spread`. A plan that was changed has the `first` one.
    """

    spec: Spec
    hosts: Mapping[str, HostPlan]
    services: tuple[str, ...]
    packages: Mapping[str, tuple[str, ...]]
    found: Mapping[str, Build]
    unseen: tuple[str, ...]
    carriers: Mapping[str, HostPlan]
    spread: Spread | None = None
    first: "Plan | None" = field(default=None, repr=False)

    @cached_property
    def nodes(self) -> dict[str, HostPlan]:
        """The hosts that run a slurmd. Slurm knows each by the host's name."""
        return {name: self.hosts[name] for name in self.named("node")}

    @cached_property
    def machines(self) -> dict[str, HostPlan]:
        """All that has a container: the hosts that are not light, and the carriers."""
        full = {name: host for name, host in self.hosts.items() if not host.carrier}
        return {**full, **self.carriers}

    def machine_of(self, host: str) -> str:
        """Return the name in `machines` for a host or a carrier."""
        return host if host in self.carriers else self.hosts[host].carrier or host

    def engine_of(self, host: str) -> int:
        return self.machines[self.machine_of(host)].engine

    def by_engine(self, hosts: Iterable[str]) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        for host in hosts:
            found.setdefault(self.engine_of(host), []).append(host)
        return found

    @property
    def has_gateways(self) -> bool:
        """Whether slurmbed itself shares the homes between engines."""
        return self.spread is not None and not self.spread.shared_on

    @property
    def sources(self) -> list[str]:
        return sorted({host.slurm for host in self.hosts.values()})

    def named(self, *roles: str) -> list[str]:
        """Return the names of the hosts with these roles, a role at a time."""
        return [host.name for role in roles for host in self.hosts.values() if host.role == role]

    def nodes_on(self, hosts: Container[str]) -> list[str]:
        return [name for name in self.nodes if name in hosts]

    def resolve(self, host: str) -> str:
        """Return a host's real name. `controller` and `submit` always name the first such."""
        if host in self.hosts:
            return host
        if host in ("controller", "submit"):
            return self.named(host)[0]
        raise SpecError(unknown("host", host, self.hosts))
