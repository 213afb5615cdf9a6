"""The nodes that a change takes out of a partition or out of service, or leaves with less."""

from collections.abc import Collection, Iterator
from functools import cache

from slurmbed.sites.rehearse.requests.losses.harm import Harm, Test, arrow, in_partitions
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Hardware, Place

# Each resource's name in a report, and the keys of a node's line that can lessen it.
_KEYS = {
    "cpu": ("CPUs", "corespeccount", "cpuspeclist", "cpus", "corespersocket"),
    "mem": ("memory", "realmemory", "memspeclimit"),
    "tmp": ("TmpDisk", "tmpdisk"),
    "gres": ("Gres", "gres"),
    "feature": ("Features", "features"),
}
_Profile = tuple[Hardware, frozenset[str]]


def of_nodes(old: ComparedSide, new: ComparedSide, partitions: Collection[str]) -> Iterator[Harm]:
    """Yield the harms to the nodes that served in these partitions, which both sides have."""
    before, after = _profiles(old, partitions), _profiles(new, partitions)
    renamed, down = _renamed(old, new, before, after), _down_lines(new)
    no_room = cache(_no_room(new))
    tests = {homes: (in_partitions(homes), no_room) for _, homes in set(before.values())}
    for name, (hardware, homes) in before.items():
        if name in renamed:
            continue
        own, fewer = tests[homes], "jobs have fewer nodes"
        if name not in new.state.nodes:
            place = new.at_record("partition", min(homes), "nodes")
            yield Harm("node", name, "", "removed", fewer, place, own)
        elif name not in new.hardware:
            place = down.get(name) or new.at_record("node", name, "state")
            yield Harm("node", name, "", "out of service", fewer, place, own)
        else:
            for left in sorted(home for home in homes if name not in new.members[home]):
                place = new.at_record("partition", left, "nodes")
                yield Harm("node", name, "", f"out of the partition {left}", fewer, place, own)
            for of, was, now in _less(hardware, new.hardware[name]):
                kind, _, item = of.partition("/")
                label, *keys = _KEYS[kind]
                key, change = f"{label} {item}".strip(), arrow(str(was), str(now))
                if kind == "feature":
                    key, change = label, f"loses {item}"
                place = new.at_record("node", name, *keys)
                needs = (*own, _needs(of, now))
                yield Harm("node", name, key, change, "jobs can have less there", place, needs)


def _profiles(side: ComparedSide, partitions: Collection[str]) -> dict[str, _Profile]:
    """Return the hardware and the partitions of each node that serves in one."""
    homes: dict[str, set[str]] = {}
    for partition in partitions:
        for name in side.members[partition]:
            homes.setdefault(name, set()).add(partition)
    return {name: (side.hardware[name], frozenset(homes[name])) for name in sorted(homes)}


def _renamed(
    old: ComparedSide, new: ComparedSide, before: dict[str, _Profile], after: dict[str, _Profile]
) -> set[str]:
    """Return the removed nodes for which a new one comes, with all that they had."""
    gone: dict[_Profile, list[str]] = {}
    spare: dict[_Profile, int] = {}
    for name in (name for name in before if name not in new.state.nodes):
        gone.setdefault(before[name], []).append(name)
    for name in (name for name in after if name not in old.state.nodes):
        spare[after[name]] = spare.get(after[name], 0) + 1
    found = set()
    # A node with the very same comes first, so that a larger one is left for a node that needs it.
    for exact in (True, False):
        for (hardware, homes), names in gone.items():
            for other in [(hardware, homes)] if exact else spare:
                if (
                    names
                    and spare.get(other)
                    and homes <= other[1]
                    and not _less(hardware, other[0])
                ):
                    taken = min(len(names), spare[other])
                    spare[other] -= taken
                    found.update(names[:taken])
                    del names[:taken]
    return found


def _less(old: Hardware, new: Hardware) -> list[tuple[str, int, int]]:
    """Return each resource that there is less of. Its types stand for a GRES that has them."""
    if old == new:
        return []
    after = dict(new)
    less = [(of, was, after.get(of, 0)) for of, was in sorted(old) if after.get(of, 0) < was]
    typed = {of.partition(":")[0] for of, *_ in less if of.startswith("gres/") and ":" in of}
    return [row for row in less if row[0] not in typed]


def _down_lines(side: ComparedSide) -> dict[str, Place]:
    """Return the line of DownNodes that names each node."""
    heads = (line[0] for line in side.site.lines("downnodes"))
    return {
        name: (head.file, head.line)
        for head in heads
        for name in side.site.layout.resolve(head.value)
    }


@cache
def _needs(resource: str, left: int) -> Test:
    """Return the test for a job that can miss a resource, of which a node has so much `left`."""
    if resource in ("mem", "tmp"):
        return lambda setback: setback.asks(f"{resource} each") > left
    return lambda setback: setback.asks(resource) > left


def _no_room(side: ComparedSide) -> Test:
    return lambda setback: setback.less in ("", "mem") and not setback.fits(side)
