"""A plan in the making, which each part of the cluster and each feature adds to."""

from collections.abc import Mapping

from slurmbed.base.errors import SpecError
from slurmbed.model.build import Ability, Build
from slurmbed.model.plan.model import HostPlan
from slurmbed.model.plan.slurm_conf import SlurmConf
from slurmbed.model.plan.sources import builds_of
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR


class Draft:
    def __init__(self, spec: Spec, found: Mapping[str, Build], spread: Spread | None) -> None:
        self.spec, self.found = spec, found
        self.conf = SlurmConf(spec.conf)
        self.builds, self.unseen = builds_of(spec, found)
        # All hosts read one slurm.conf, which the oldest must understand.
        self.release = min(build.release for build in self.builds.values())
        self.hosts: dict[str, HostPlan] = {}
        self.light: set[str] = set()
        self.spread = spread.over(spec.node_names) if spread else None
        self.carriers: dict[str, HostPlan] = {}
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

    def add_host(self, name: str, role: str, *daemons: str) -> HostPlan:
        """Add a host that runs munged and `daemons`."""
        if name in self.hosts:
            raise SpecError(f"two hosts are named {name!r}")
        source = self.spec.versions.get(name) or self.spec.versions.get(role) or self.spec.source
        host = HostPlan(name, role, source, self.builds[source], ["munged", *daemons])
        if self.spread:
            host.engine = self.spread.placed.get(name, 0)
        self.hosts[name] = host
        return host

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

    def with_role(self, *roles: str) -> list[HostPlan]:
        return [host for host in self.hosts.values() if host.role in roles]


def _need(build: Build, ability: Ability, what: str) -> None:
    if not build.has(ability):
        needs = "needs slurmbed's bridge, which " if ability == "bridge" else ""
        raise SpecError(f"{what} {needs}cannot work with Slurm {build}: {build.lacks[ability]}")
