"""Compute nodes, partitions and submit hosts."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

import hostlist
from pydantic import BeforeValidator, Field, model_validator

from slurmbed.base.errors import unknown
from slurmbed.model.spec.accounts import named
from slurmbed.model.spec.base import (
    HOST_NAME,
    HostName,
    Model,
    Setting,
    Settings,
    Word,
    Words,
    matching,
)

MAX_NODES = 10_000
# Of full nodes and carriers together.
MAX_CONTAINERS = 400
DEVICE = r"/dev(/\w[\w.:-]*)+"


class Hardware(Model):
    """What slurmd finds on a node, where that is not what the node claims."""

    cpus: Annotated[int, Field(ge=1, le=4096)] | None = None
    memory: Annotated[int, Field(ge=1, le=2**32)] | None = None
    gpus: Annotated[int, Field(ge=0, le=64)] | None = None


def _hardware(value: Any) -> Any:
    if isinstance(value, str) and value != "machine":
        raise ValueError('give "machine", or a table of cpus, memory and gpus')
    return value if value in (None, "machine") else Hardware.model_validate(value)


class NodeGroup(Model):
    """Equal nodes: `count` of them numbered after `prefix`, or those in the range `names`."""

    count: Annotated[int, Field(ge=1, le=MAX_NODES, strict=True)] = 1
    prefix: HostName = "n"
    names: str | None = None
    cpus: Annotated[int, Field(ge=1, le=4096)] = 8
    memory: Annotated[int, Field(ge=1)] = 16384
    features: Words = ()
    gpus: Annotated[int, Field(ge=0, le=64)] = 0
    gpu_type: Word | None = None
    # Stand-ins for the device files that a gres.conf of the user's own names.
    devices: tuple[Annotated[str, matching(DEVICE, "a path under /dev")], ...] = ()
    hardware: Annotated[Hardware | Literal["machine"] | None, BeforeValidator(_hardware)] = None
    conf: Settings = Field(default_factory=dict)
    dynamic: bool = False
    # None leaves it to the cluster.
    light: bool | None = None
    # The addresses before the group's own that removed nodes have left free.
    gap: Annotated[int, Field(ge=0, le=MAX_CONTAINERS)] = 0

    @model_validator(mode="after")
    def _check(self) -> "NodeGroup":
        if self.light and self.dynamic:
            raise ValueError(
                "a dynamic node comes and goes with its container, so it cannot be light"
            )
        if self.names is not None:
            names = expand(self.names)
            if self.count not in (1, len(names)):
                raise ValueError(f"{self.names!r} names {len(names)} nodes, not {self.count}")
        return self


class Partition(Model):
    name: Word
    nodes: Setting = "ALL"
    default: bool = False
    conf: Settings = Field(default_factory=dict)


_Source = Literal["sackd", "env", "dns", "local"]


def _source(value: Any) -> Any:
    if value is not None and value not in get_args(_Source):
        raise ValueError(unknown("source", str(value), get_args(_Source)))
    return value


class SubmitHost(Model):
    """`source` is where its commands get their files: by default sackd, or else `local`."""

    name: HostName = "submit"
    source: Annotated[_Source | None, BeforeValidator(_source)] = None

    _from_name = model_validator(mode="before")(staticmethod(named))


def count_hosts(hosts: str) -> int:
    """Count the names in a host range without making them. The count stops at 10**18."""
    size = 0
    for part in re.findall(r"(?:[^,\s\[]++|\[[^\]]*+\]?)++", hosts):
        product = 1
        for ranges in re.findall(r"\[([^\]]*+)\]?", part):
            spans = re.findall(r"0*(\d++)(?:-0*(\d++))?", ranges)
            lengths = (abs(int((high or low)[:30]) - int(low[:30])) + 1 for low, high in spans)
            product = min(product * max(sum(lengths), 1), 10**18)
        size += product
    return size


def expand(hosts: str) -> list[str]:
    """Expand a host range such as `gpu[01-04]`, unless it is too large for a cluster."""
    if count_hosts(hosts) > MAX_NODES:
        raise ValueError(f"{hosts!r} has more than {MAX_NODES} nodes")
    try:
        names = [str(name) for name in hostlist.expand_hostlist(hosts)]
    except hostlist.BadHostlist as error:
        raise ValueError(f"{hosts!r} is not a host range: {error}") from None
    if not names or not all(re.fullmatch(HOST_NAME, name) for name in names):
        raise ValueError(f"{hosts!r} is not a range of host names")
    return names


def name_nodes(groups: Sequence[NodeGroup]) -> list[list[str]]:
    """Return each group's node names. Numbering carries on across groups with one prefix."""
    used: dict[str, int] = {}
    names = []
    for group in groups:
        if group.names is not None:
            names.append(expand(group.names))
            continue
        first = used.get(group.prefix, 0) + 1
        used[group.prefix] = first + group.count - 1
        names.append([f"{group.prefix}{number}" for number in range(first, first + group.count)])
    return names
