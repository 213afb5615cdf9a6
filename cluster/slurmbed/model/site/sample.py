"""Choose the few nodes that stand for a site."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.site.islands import Islands
from slurmbed.model.site.layout import Definition, Layout
from slurmbed.model.site.ranges import expand
from slurmbed.model.site.reader import Site

_NOT_SHAPE = ("nodeaddr", "nodehostname", "bcastaddr", "port", "state", "reason", "weight")
_NOTES = ("comment", "extra", "topology")
_SIZES = ("realmemory", "tmpdisk")


class Shapes:
    """Tells nodes apart by what slurm.conf and gres.conf say of them."""

    def __init__(self, site: Site) -> None:
        self._layout = layout = site.layout
        self.islands = Islands(site)
        self._described = {record: _describe(record) for record in set(layout.nodes.values())}
        self._roughly = {record: _roughly(record) for record in self._described}
        self._gres: dict[str, tuple[str, ...]] = {}
        for head, *rest in filter(None, site.confs.get("gres.conf", ())):
            if head.name == "nodename":
                text = " ".join(pair.raw.lower() for pair in rest)
                for name in expand(head.value):
                    self._gres[name] = (*self._gres.get(name, ()), text)

    def hardware(self, name: str) -> Hashable:
        return self._described[self._layout.nodes[name]], self._gres.get(name)

    def kind(self, name: str) -> Hashable:
        """As `hardware`, but sizes that are nearly equal count as one.

        A list that was made from `slurmd -C` has another RealMemory on each line.
        """
        return self._roughly[self._layout.nodes[name]], self._gres.get(name)

    def with_features(self, name: str) -> Hashable:
        return self.hardware(name), frozenset(self._layout.nodes[name].items("features"))


def choose(layout: Layout, shapes: Shapes, budget: int, include: Sequence[str]) -> list[str]:
    """Return the nodes to run, in the site's order: all that `include` names, then up to budget."""
    chosen = named(layout, include)
    for group, count in _priorities(layout, shapes):
        missing = count - sum(name in chosen for name in group)
        spare = [name for name in group if name not in chosen]
        chosen.update(spare[: max(0, min(missing, budget - len(chosen)))])
        if len(chosen) >= budget:
            break
    return [name for name in layout.nodes if name in chosen]


def named(layout: Layout, include: Sequence[str]) -> set[str]:
    names = [name for text in include for name in expand(text) or [text]]
    for name in names:
        if name not in layout.nodes:
            raise SpecError(unknown("node", name, layout.nodes))
    return {*names}


def _priorities(layout: Layout, shapes: Shapes) -> Iterator[tuple[list[str], int]]:
    """Yield groups of nodes and how many of each should run, the most telling first."""
    members = {
        partition: [name for name in names if name not in layout.unusable]
        for partition, names in layout.members.items()
    }
    # A node of a small partition often serves the larger ones too.
    partitions = sorted(members.values(), key=len)
    default = members.get(layout.default_partition or "", [])
    together = {name: shapes.islands.largest(name, names) for name, names in members.items()}
    pairs = [together.get(layout.default_partition or "", []), *sorted(together.values(), key=len)]
    hardware = _grouped(layout.in_service, shapes.hardware)
    yield default, 1
    yield from ((group, 1) for group in (*partitions, *hardware))
    yield from ((group, 2) for group in (*pairs, *partitions))
    for name, partition in layout.partitions.items():
        if (least := partition.number("minnodes", 1)) <= 4:
            yield from ((together[name], least), (members[name], least))
    for group in partitions:
        yield from ((alike, 1) for alike in _grouped(group, shapes.hardware))
    yield from ((group, 1) for group in _grouped(layout.in_service, shapes.with_features))
    yield from ((group, 2) for group in hardware)


def _grouped(names: list[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return list(groups.values())


def _describe(record: Definition) -> frozenset[tuple[str, str]]:
    left_out = (*_NOT_SHAPE, "features")
    return frozenset((key, pair.value) for key, pair in record.pairs.items() if key not in left_out)


def _roughly(record: Definition) -> Hashable:
    exact = frozenset(pair for pair in _describe(record) if pair[0] not in (*_NOTES, *_SIZES))
    return exact, *(record.number(key, 1).bit_length() for key in _SIZES)
