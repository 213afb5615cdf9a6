"""A plan in the making, which each part of the cluster and each feature adds to."""

from dataclasses import dataclass, field

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.model import NodePlan
from slurmbed.model.plan.slurm_conf import SlurmConf
from slurmbed.model.release import built_in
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
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.conf = SlurmConf(spec.conf)
        self.builds = {name: built_in(name) for name in (spec.slurm, *spec.versions.values())}
        self.release = self.builds[spec.slurm].release
        self.hosts: dict[str, HostDraft] = {}
        self.nodes: dict[str, NodePlan] = {}
        # The user's files that no part has claimed yet.
        self.user_files = dict(spec.files)
        # What lies beside slurm.conf, by name.
        self.conf_files: dict[str, File] = {}
        # What every host gets, by path.
        self.common_files: dict[str, File] = {}
        self.plugstack: list[str] = []
        self.envelope_settings: dict[str, str] = {}
        self.envelope_files: dict[str, bytes] = {}
        self.packages: list[str] = []
        self.services: list[str] = []

    def add_host(self, name: str, role: str, *daemons: str) -> HostDraft:
        """Add a host that runs munged and `daemons`."""
        if name in self.hosts:
            raise SpecError(f"two hosts are named {name!r}")
        self.hosts[name] = HostDraft(name, role, ["munged", *daemons])
        return self.hosts[name]

    def with_role(self, *roles: str) -> list[HostDraft]:
        return [host for host in self.hosts.values() if host.role in roles]

    def install_conf(self, host: HostDraft) -> None:
        """Give a host its own copy of slurm.conf and all beside it, once those are final."""
        host.files |= {f"{CONF_DIR}/{name}": file for name, file in self.conf_files.items()}
