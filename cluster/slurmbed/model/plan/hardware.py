"""What slurmd finds on a node, which Slurm compares with slurm.conf unless told not to."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import NodeGroup


@dataclass(frozen=True)
class Found:
    sockets: int
    cores: int
    threads: int
    memory: int

    def __str__(self) -> str:
        return " ".join(map(str, astuple(self)))


def is_compared(spec: Spec) -> bool:
    return _is_dropped(spec) or any(group.hardware for group in spec.nodes)


def may_differ(spec: Spec, group: NodeGroup) -> bool:
    """Say whether the user has given these nodes other hardware than they claim."""
    return bool(group.hardware) or _is_dropped(spec)


def found_on(spec: Spec, group: NodeGroup, line: Mapping[str, object]) -> Found | None:
    """Return what nodes with this line of slurm.conf find, unless that is the machine's own."""
    given = group.hardware
    if given == "machine" or (given is None and _is_dropped(spec)):
        return None
    found = claimed(line)
    if given and given.cpus:
        found = replace(found, sockets=1, cores=given.cpus, threads=1)
    return replace(found, memory=given.memory) if given and given.memory else found


def claimed(line: Mapping[str, object]) -> Found:
    numbers = {key.lower(): int(str(n)) for key, n in line.items() if str(n).isdecimal()}
    cores, threads = numbers.get("corespersocket") or 1, numbers.get("threadspercore") or 1
    sockets = numbers.get("socketsperboard", 0) * numbers.get("boards", 1) or numbers.get("sockets")
    cpus = numbers.get("cpus") or numbers.get("procs") or 1
    sockets = sockets or max(cpus // (cores * threads), numbers.get("boards", 1), 1)
    return Found(sockets, cores, threads, numbers.get("realmemory", 1))


def _is_dropped(spec: Spec) -> bool:
    return "-config_overrides" in ",".join(spec.lines("SlurmdParameters")).lower()
