"""A plan in the making, which each part of the cluster and each feature adds to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from slurmbed.base.errors import SpecError
from slurmbed.model.build import Ability, Build
from slurmbed.model.plan.model import NodePlan
from slurmbed.model.plan.slurm_conf import SlurmConf
from slurmbed.model.plan.sources import builds_of
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR


@dataclass
class HostDraft:
    """`daemons` are scripts in the image's daemons folder, which all start at once."""

    name: str
    role: str
    daemons: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, File] = field(default_factory=dict)
    binds: list[str] = field(default_factory=list)
    tmpfs: dict[str, str] = field(default_factory=dict)
    # The host that runs this one's name server.
    dns: str | None = None


class Draft:
    def __init__(self, spec: Spec, found: Mapping[str, Build]) -> None:
        self.spec = spec
        self.conf = SlurmConf(spec.conf)
        self.builds, self.unseen = builds_of(spec, found)
        # All hosts read one slurm.conf, which the oldest must understand.
        self.release = min(build.release for build in self.builds.values())
        self.hosts: dict[str, HostDraft] = {}
        self.nodes: dict[str, NodePlan] = {}
        self.light: set[str] = set()
        self.spread: Spread | None = None
        self.carriers: dict[str, list[HostDraft]] = {}
        # The user's files that no part has claimed yet.
        self.user_files = dict(spec.files)
        # What lies beside slurm.conf, by name.
        self.conf_files: dict[str, File] = {}
        # What every host gets, by path.
        self.common_files: dict[str, File] = {}
        self.plugstack: list[str] = []
        self.envelope_settings: dict[str, str] = {}
        self.envelope_files: dict[str, bytes] = {}
        self.packages: dict[str, list[str]] = {source: [] for source in self.builds}
        self.services: list[str] = []

    def add_host(self, name: str, role: str, *daemons: str) -> HostDraft:
        """Add a host that runs munged and `daemons`."""
        if name in self.hosts:
            raise SpecError(f"two hosts are named {name!r}")
        self.hosts[name] = HostDraft(name, role, ["munged", *daemons])
        return self.hosts[name]

    def source_of(self, host: HostDraft) -> str:
        return self._source(host.name, host.role)

    def engine_of(self, host: HostDraft) -> int:
        return self.spread.placed.get(host.name, 0) if self.spread else 0

    def build_of(self, host: str, role: str) -> Build:
        return self.builds[self._source(host, role)]

    def _source(self, host: str, role: str) -> str:
        return self.spec.versions.get(host) or self.spec.versions.get(role) or self.spec.source

    def all_have(self, ability: Ability) -> bool:
        return all(build.has(ability) for build in self.builds.values())

    def need(self, ability: Ability, what: str) -> None:
        """Refuse `what` the user asked for, unless every Slurm of the cluster can do it."""
        for build in self.builds.values():
            _need(build, ability, what)

    def provide(self, ability: Ability, what: str, *packages: str) -> None:
        """Install Debian's packages in each image that lacks what they bring."""
        for source, build in self.builds.items():
            if not build.has(ability):
                _need(build, "apt-get", f"without {ability} in the image, {what}")
                self.packages[source] += packages

    def has_users_file(self, name: str) -> bool:
        return not {name, f"{CONF_DIR}/{name}"}.isdisjoint(self.spec.files)

    def with_role(self, *roles: str) -> list[HostDraft]:
        return [host for host in self.hosts.values() if host.role in roles]

    def install_conf(self, host: HostDraft) -> None:
        """Give a host its own copy of slurm.conf and all beside it, once those are final."""
        host.files |= {f"{CONF_DIR}/{name}": file for name, file in self.conf_files.items()}


def _need(build: Build, ability: Ability, what: str) -> None:
    if not build.has(ability):
        needs = "needs slurmbed's bridge, which " if ability == "bridge" else ""
        raise SpecError(f"{what} {needs}cannot work with Slurm {build}: {build.lacks[ability]}")
