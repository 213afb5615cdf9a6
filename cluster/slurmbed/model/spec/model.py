"""The spec itself. Its fields are the arguments of `Cluster` and the keys of slurmbed.toml."""

from collections import Counter
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from slurmbed.model.build import DEFAULT, is_image
from slurmbed.model.spec.accounting import Accounting
from slurmbed.model.spec.accounts import Groups, Users
from slurmbed.model.spec.base import (
    HostName,
    Key,
    Model,
    Setting,
    Source,
    Words,
    listed,
    matching,
    switches,
    words,
)
from slurmbed.model.spec.nodes import MAX_NODES, NodeGroup, Partition, SubmitHost, name_nodes
from slurmbed.model.spec.notifier import Notifier
from slurmbed.model.spec.project import Image, Mount
from slurmbed.model.spec.state import SavedState

VERSION = 1

_SEGMENT = r"(?!\.\.?(?:/|$))[^/\s\0]+"
FileName = Annotated[
    str, matching(rf"/?{_SEGMENT}(?:/{_SEGMENT})*", "a file's name, or a path without `..`")
]
Folder = Annotated[
    str, matching(r"(/(?!\.\.?(?:/|$))[\w.+@-]+)+", "an absolute path without spaces or `..`")
]
PluginName = Annotated[
    str, matching(r"[A-Za-z][A-Za-z0-9_-]*", "a plugin name made of letters, digits, _ and -")
]


def _groups(value: Any) -> Any:
    if isinstance(value, int):
        return [{"count": value}]
    if not isinstance(value, dict | list | tuple):
        raise ValueError("give a number of nodes, or a list of node groups")
    return listed(value)


def _plugin(value: Any) -> Any:
    return value.lower().removeprefix("auth/") if isinstance(value, str) else value


def _folders(value: Any) -> Any:
    paths = [value] if isinstance(value, PurePath) else words(value)
    if not isinstance(paths, list | tuple):
        return paths
    return list(dict.fromkeys(str(path).rstrip("/") or "/" for path in paths))


def _lines(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


_Lines = Annotated[tuple[Setting, ...], BeforeValidator(_lines)]

# The fields of a spec that no user gives.
INTERNAL = ("private", "state")


class Spec(Model):
    version: Literal[1] = 1
    slurm: Source | None = None
    nodes: Annotated[tuple[NodeGroup, ...], BeforeValidator(_groups), Field(min_length=1)] = Field(
        default_factory=lambda: (NodeGroup(count=3),)
    )
    light: bool | None = None
    partitions: tuple[Partition, ...] = ()
    runtime: bytes | None = Field(default=None, repr=False)
    plugins: dict[PluginName, bytes] = Field(default_factory=dict, repr=False)
    conf: Annotated[dict[Key, _Lines], BeforeValidator(switches)] = Field(default_factory=dict)
    files: dict[FileName, bytes] = Field(default_factory=dict, repr=False)
    modes: dict[FileName, Annotated[int, Field(ge=0, le=0o777)]] = Field(default_factory=dict)
    # No option: the digests of the contents that came from files that others cannot read.
    private: tuple[str, ...] = Field(default=(), repr=False)
    features: Words = ()
    users: Users = ()
    groups: Groups = ()
    controller: HostName = "controller"
    backup: HostName = "backup"
    submit: Annotated[
        tuple[SubmitHost, ...], BeforeValidator(listed), Field(min_length=1, max_length=16)
    ] = Field(default_factory=lambda: (SubmitHost(),))
    configless: bool = True
    defaults: bool = True
    auth: Annotated[Literal["munge", "slurm"], BeforeValidator(_plugin)] = "munge"
    versions: dict[HostName, Source] = Field(default_factory=dict)
    accounting: Accounting | None = None
    image: Image = Field(default_factory=Image)
    mounts: tuple[Mount, ...] = ()
    workdir: Mount | None = None
    shared: Annotated[tuple[Folder, ...], BeforeValidator(_folders), Field(max_length=16)] = ()
    notifier: Notifier | None = None
    # No option: what a capture adds to its site, which each boot and each reset restores.
    state: SavedState | None = Field(default=None, repr=False)

    @classmethod
    def options(cls) -> list[str]:
        return [*(key for key in cls.model_fields if key not in INTERNAL), "site"]

    @property
    def source(self) -> str:
        """Where Slurm comes from for the hosts that `versions` does not name."""
        return self.image.base or self.slurm or DEFAULT

    @property
    def cgroup_feature(self) -> str | None:
        """The feature that gives the nodes cgroups, if one does."""
        return next(filter(self.has, ("cgroups", "limits")), None)

    @property
    def named_groups(self) -> list[tuple[NodeGroup, list[str]]]:
        return list(zip(self.nodes, name_nodes(self.nodes), strict=True))

    @property
    def node_names(self) -> list[str]:
        return [name for names in name_nodes(self.nodes) for name in names]

    @property
    def static_count(self) -> int:
        """How many nodes slurm.conf lists, which must stay as it is when a dynamic node joins."""
        return sum(len(names) for group, names in self.named_groups if not group.dynamic)

    def lines(self, key: str) -> tuple[str, ...]:
        """Return the values that the user gave a key of slurm.conf, in any letter case."""
        return next((lines for name, lines in self.conf.items() if name.lower() == key.lower()), ())

    def has(self, feature: str) -> bool:
        """Say whether a feature is named, or its settings are given."""
        settings = {"accounting": self.accounting, "notifier": self.notifier}
        return feature in self.features or bool(settings.get(feature))

    @model_validator(mode="after")
    def _check(self) -> "Spec":
        if self.slurm and is_image(self.slurm) and self.slurm != self.source:
            raise ValueError(f"slurm names the image {self.slurm}, and image.base {self.source}")
        if self.image.rpms and self.image.debs:
            raise ValueError("give image.debs or image.rpms, not both")
        if self.image.rpms and not is_image(self.source):
            raise ValueError("image.rpms needs an image.base that has dnf or zypper")
        if (count := len(self.node_names)) > MAX_NODES:
            raise ValueError(f"a cluster has at most {MAX_NODES} nodes, not {count}")
        for kind, names in (
            ("partition", [partition.name for partition in self.partitions]),
            ("user", [user.name for user in self.users]),
            ("slurm.conf key", [key.lower() for key in self.conf]),
        ):
            if twice := [name for name, times in Counter(names).items() if times > 1]:
                raise ValueError(f"the {kind} {twice[0]!r} is given twice")
        if sum(partition.default for partition in self.partitions) > 1:
            raise ValueError("only one partition can be the default")
        return self
