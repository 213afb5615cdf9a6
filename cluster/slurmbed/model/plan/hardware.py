"""What slurmd finds on a node, which Slurm compares with slurm.conf unless told not to."""

from collections.abc import Mapping
from typing import NamedTuple

from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import NodeGroup


class Shape(NamedTuple):
    sockets: int
    cores: int
    threads: int
    memory: int


def is_compared(spec: Spec) -> bool:
    return _is_dropped(spec) or any(group.hardware for group in spec.nodes)


def may_differ(spec: Spec, group: NodeGroup) -> bool:
    """Say whether the user has given these nodes other hardware than they claim."""
    return bool(group.hardware) or _is_dropped(spec)


def found_on(spec: Spec, group: NodeGroup, claims: Shape) -> Shape | None:
    """Return what the group's nodes find, unless that is the machine's own."""
    given = group.hardware
    if given is None:
        return None if _is_dropped(spec) else claims
    if given == "machine":
        return None
    memory = given.memory or claims.memory
    return Shape(1, given.cpus, 1, memory) if given.cpus else claims._replace(memory=memory)


def claimed(line: Mapping[str, object]) -> Shape:
    """Return what Slurm makes of a node's line in slurm.conf."""
    numbers = {key.lower(): int(str(n)) for key, n in line.items() if str(n).isdecimal()}
    cores, threads = numbers.get("corespersocket") or 1, numbers.get("threadspercore") or 1
    sockets = numbers.get("socketsperboard", 0) * numbers.get("boards", 1) or numbers.get("sockets")
    cpus = numbers.get("cpus") or numbers.get("procs") or 1
    sockets = sockets or max(cpus // (cores * threads), numbers.get("boards", 1), 1)
    return Shape(sockets, cores, threads, numbers.get("realmemory", 1))


def _is_dropped(spec: Spec) -> bool:
    return "-config_overrides" in ",".join(spec.lines("SlurmdParameters")).lower()
