"""The gres.conf files that nodes have to themselves, merged into one for all."""

import re
from collections.abc import Callable, Iterable, Iterator

from slurmbed.model.site import ranges
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.syntax import Line, Pair

CONF = "gres.conf"

# Each of these has the name of a node, a range, a node set or a feature as its group.
_FORMS = (
    r"(?:.*/)?gres\.conf[._-]([^/]+)",
    r"(?:.*/)?gres[._-]([^/]+)\.conf",
    r"(?:.*/)?([^/]+)[._-]gres\.conf",
    r"(?:.*/)?gres(?:\.conf)?(?:\.d)?/([^/]+?)(?:\.conf)?",
    r"(?:.*/)?([^/]+)/(?:etc/)?(?:slurm/)?gres\.conf",
)


def merge(
    layout: Layout,
    shared: Iterable[Line],
    files: Iterable[str],
    read: Callable[[str], Iterable[Line]],
) -> tuple[Line, ...] | None:
    """Return the lines for all nodes, if any of `files` is a node's own.

    Such a node reads no other, so it is taken out of the `shared` lines.
    """
    if not (owned := owners(layout, files)):
        return None
    lines: list[Line] = []
    left = set(layout.nodes)
    # The file of one node counts over that of its kind.
    for name in sorted(owned, key=lambda name: len(owned[name])):
        lines += _confined(read(name), owned[name] & left)
        left -= owned[name]
    return (*_confined(shared, left), *lines)


def owners(layout: Layout, files: Iterable[str]) -> dict[str, set[str]]:
    """Return those of `files` that are some nodes' own gres.conf, each with its nodes."""
    names = (name for name in files if "gres" in name)
    return {name: nodes for name in names if (nodes := _owners(name, layout))}


def _owners(name: str, layout: Layout) -> set[str]:
    for match in filter(None, (re.fullmatch(form, name) for form in _FORMS)):
        if match[1].upper() != "ALL" and (
            nodes := layout.resolve(match[1]) or layout.having(match[1])
        ):
            return {*nodes}
    return set()


def _confined(lines: Iterable[Line], nodes: set[str]) -> Iterator[Line]:
    everyone = ranges.collect(nodes)
    for head, *rest in filter(None, lines) if nodes else ():
        if head.name != "nodename":
            yield (Pair("NodeName", "", "", head.file, head.line).with_value(everyone), head, *rest)
        elif kept := nodes.intersection(ranges.expand(head.value)):
            yield (head.with_value(ranges.collect(kept)), *rest)
