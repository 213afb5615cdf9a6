"""The options as a user writes them, for editors and type checkers. The spec checks the values."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any, Required, TypedDict

from slurmbed.actions.trace.filters import Jobs, Names
from slurmbed.model.spec.options import PathLike

# A mapping made before the call has a type such as `dict[str, object]`, which no TypedDict takes.
Table = Mapping[str, Any]
# One string, or several.
Texts = str | Iterable[str]
# A release, which unquoted is a number, or the name of an image.
Version = str | float
# Slurm's own settings. A value is text, a number, true or false, or a list of those.
Conf = Mapping[str, object]


class LocalFile(TypedDict):
    path: PathLike


class HardwareOptions(TypedDict, total=False):
    cpus: int | None
    memory: int | None
    gpus: int | None


class NodeShape(TypedDict, total=False):
    """What a node claims to have."""

    cpus: int
    memory: int
    features: Texts
    gpus: int
    gpu_type: str | None
    conf: Conf
    dynamic: bool


class NodeGroupOptions(NodeShape, total=False):
    """Equal nodes: `count` of them numbered after `prefix`, or those in the range `names`."""

    count: int
    prefix: str
    names: str | None
    light: bool | None
    devices: Iterable[str]
    # What the nodes have, whatever they claim: a table, or "machine".
    hardware: str | HardwareOptions | Table | None


class PartitionOptions(TypedDict, total=False):
    name: Required[str]
    nodes: str | Sequence[str]
    default: bool
    conf: Conf


class UserOptions(TypedDict, total=False):
    name: Required[str]
    uid: int | None
    groups: Texts


class SubmitHostOptions(TypedDict, total=False):
    """`source` is "sackd", "env", "dns" or "local"."""

    name: str
    source: str | None


class AccountingOptions(TypedDict, total=False):
    """`before` and `after` are sacctmgr commands, each a line or a list of arguments."""

    host: str
    conf: Conf
    before: Iterable[str | Iterable[object]]
    after: Iterable[str | Iterable[object]]
    enroll: bool | None


class ImageOptions(TypedDict, total=False):
    """`copy` is the project's folder, or maps paths on the hosts to local ones."""

    base: str | None
    debs: PathLike | None
    rpms: PathLike | None
    python: str | float | None
    apt: Texts
    pip: Texts
    copy: PathLike | Mapping[str, PathLike]
    exclude: str | Sequence[str]
    run: Texts


class MountOptions(TypedDict, total=False):
    source: Required[PathLike]
    target: PathLike
    readonly: bool


class NotifierOptions(TypedDict, total=False):
    stream: str
    timeout: float
    user_debug: bool
    client: Texts
    external: Texts


class SiteKeywords(TypedDict, total=False):
    path: Required[PathLike]
    capture: PathLike | None
    max_nodes: int | None
    include: Texts | None
    accounts: PathLike | None
    qos: PathLike | None
    assume: Texts | None


Content = str | bytes | os.PathLike[str] | LocalFile | Table
Plugins = PathLike | Sequence[PathLike] | Mapping[str, bytes | str]
Nodes = int | NodeGroupOptions | Table | Sequence[NodeGroupOptions | Table]
_Mount = PathLike | MountOptions | Table
_SubmitHost = str | SubmitHostOptions | Table


# A function's keywords may not repeat its named arguments, so the options come in parts.
class _Common(TypedDict, total=False):
    version: int | None
    runtime: PathLike | bytes | None
    conf: Conf | None
    files: Mapping[str, Content] | None
    features: Texts | None
    light: bool | None
    partitions: Iterable[PartitionOptions | Table] | None
    plugins: Plugins | None
    users: str | Iterable[str | UserOptions | Table] | None
    groups: Texts | None
    controller: str | None
    backup: str | None
    submit: _SubmitHost | Sequence[_SubmitHost] | None
    configless: bool | None
    defaults: bool | None
    auth: str | None
    modes: Mapping[str, int] | None
    versions: Mapping[str, Version] | None
    accounting: AccountingOptions | Table | None
    image: ImageOptions | Table | None
    mounts: _Mount | Sequence[_Mount] | None
    workdir: _Mount | None
    shared: PathLike | Sequence[PathLike] | None
    notifier: str | NotifierOptions | Table | None


class ClusterKeywords(_Common, total=False):
    slurm: Version | None
    file: PathLike | None
    name: str | None
    keep: bool
    engine: str | None
    engines: Texts | None
    shared_on: PathLike | None
    site: PathLike | SiteKeywords | Table | None


class RehearsalKeywords(_Common, total=False):
    nodes: Nodes | None


class RunKeywords(TypedDict, total=False):
    """The keywords of `Host.run`."""

    user: str
    timeout: float | None
    check: bool
    input: str | bytes | IO[bytes] | None
    env: Mapping[str, str] | None
    cwd: str | None
    text: bool
    stdout: IO[bytes] | None
    stderr: IO[bytes] | None


class Edit(TypedDict, total=False):
    """A change to a running cluster. A file or a setting that is None is taken out."""

    runtime: PathLike | bytes | None
    plugins: Plugins | None
    files: Mapping[str, Content | None] | None
    conf: Conf | None


class TraceFilters(TypedDict, total=False):
    """Each takes one value or a list."""

    job: Jobs
    host: Names
    kind: Names
    hook: Names
