"""One side of a change, as the rules for losses ask about it."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from slurmbed.model.release import Release
from slurmbed.model.site import gres, ranges
from slurmbed.model.site.accounts import enforced, lineage
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.sites.controller.state import Key, SiteState
from slurmbed.slurm_text.records import Fields

Place = tuple[str, int | None]
# Amounts of `cpu`, `mem`, `tmp`, `gres/NAME[:TYPE]` and `feature/NAME`.
Hardware = frozenset[tuple[str, int]]
# Each kind of hardware, with the number of nodes that have it.
Shapes = list[tuple[dict[str, int], int]]

_DUMP_LINE = re.compile(r"(?i)\s*(Cluster|Parent|Account|User|QOS) - '?([^':]+)")


@dataclass(frozen=True)
class Export:
    """A file that sacctmgr wrote."""

    name: str
    text: str


@dataclass(frozen=True)
class ComparedSide:
    """Without the exports `accounts` and `qos`, those in `state` are made up.

    `scripts` is the Lua that sees each request, and `groups` has those of each sender.
    """

    state: SiteState
    site: Site
    accounts: Export | None = None
    qos: Export | None = None
    scripts: Mapping[str, bytes] = field(default_factory=dict)
    groups: Mapping[str, Collection[str]] = field(default_factory=dict)

    @cached_property
    def release(self) -> Release:
        return Release.parse(self.state.version)

    @cached_property
    def enforced(self) -> set[str]:
        """The items of AccountingStorageEnforce, with those that they imply."""
        shown = self.setting("AccountingStorageEnforce") if self.site.has_accounting else ""
        return enforced(shown)

    @cached_property
    def knows_qos(self) -> bool:
        return self.qos is not None or any(kind == "qos" for kind, *_ in self._places)

    def lineage(self, account: str) -> tuple[str, ...]:
        return lineage(account, self.state.parents)

    def setting(self, key: str) -> str:
        return value_of(self.state.settings, key)

    @cached_property
    def hardware(self) -> dict[str, Hardware]:
        """What jobs can have of each node that is in service."""
        out, known, found = self.site.layout.unusable, dict[object, Hardware](), {}
        for name, fields in self.state.nodes.items():
            if name not in out:
                if (shape := (*fields.items(),)) not in known:
                    known[shape] = _hardware(fields)
                found[name] = known[shape]
        return found

    @cached_property
    def members(self) -> dict[str, set[str]]:
        """Each partition's nodes that are in service."""
        return {
            name: self.hardware.keys() & ranges.expand(fields.get("Nodes", ""))
            for name, fields in self.state.partitions.items()
        }

    @cached_property
    def shapes(self) -> dict[str, Shapes]:
        """The hardware of each partition."""
        counts = {name: Counter(map(self.hardware.get, on)) for name, on in self.members.items()}
        return {
            name: [(dict(hardware or ()), nodes) for hardware, nodes in count.items()]
            for name, count in counts.items()
        }

    def most(self, partition: str, resource: str) -> float:
        """Return what a partition's largest node has of a resource. Without nodes it has no end."""
        sizes = (hardware.get(resource, 0) for hardware, _ in self.shapes[partition])
        return max(sizes, default=math.inf)

    def at_setting(self, *keys: str) -> Place:
        """Return where the first of these is written. So do the methods below."""
        pair = next(filter(None, (self.site.setting(key.lower()) for key in keys)), None)
        return (pair.file, pair.line) if pair else (MAIN, None)

    def at_record(self, kind: str, name: str, *keys: str) -> Place:
        layout = self.site.layout
        if not (record := (layout.nodes if kind == "node" else layout.partitions).get(name)):
            return MAIN, None
        pair = next(filter(None, (record.pairs.get(key.lower()) for key in keys)), record.head)
        return pair.file, pair.line

    def at_qos(self, name: str) -> Place:
        export = self.qos or self.accounts
        return self._places.get(("qos", name, ""), (export.name if export else MAIN, None))

    def at_association(self, key: Key) -> Place:
        missing = self.accounts.name if self.accounts else MAIN, None
        return self._places.get(("association", key[0], key[1]), missing)

    @cached_property
    def _places(self) -> dict[tuple[str, str, str], Place]:
        found: dict[tuple[str, str, str], Place] = {}
        if dump := self.accounts:
            parent = "root"
            for number, line in enumerate(dump.text.lower().split("\n"), 1):
                kind, name = match.groups() if (match := _DUMP_LINE.match(line)) else ("", "")
                if kind == "parent":
                    parent = name
                elif kind == "qos":
                    found["qos", name, ""] = dump.name, number
                elif kind:
                    own = {"cluster": ("root", ""), "account": (name, ""), "user": (parent, name)}
                    found.setdefault(("association", *own[kind]), (dump.name, number))
        if table := self.qos:
            for number, line in enumerate(table.text.lower().split("\n"), 1):
                found["qos", line.partition("|")[0].strip(), ""] = table.name, number
        return found


def value_of(fields: Fields, key: str) -> str:
    """Return a field in any case: one that Slurm does not show is spelt as the site wrote it."""
    if key in fields:
        return fields[key]
    return next((value for name, value in fields.items() if name.lower() == key.lower()), "")


def words(text: str) -> list[str]:
    """Return a list's items. ALL and NONE have none."""
    return [] if text.upper() in ("ALL", "NONE") else [*filter(None, text.split(","))]


def counts(text: str, kind: str) -> Counter[str]:
    """Return the TRES in a list of GRES or licences. One with a type also counts without it."""
    found = Counter[str]()
    for item, count in gres.counts(text.replace("=", ":")).items():
        typed = item.removeprefix(f"{kind}/")
        for name in {typed.partition(":")[0], typed}:
            found[f"{kind}/{name}"] += count
    return found


def _hardware(node: Fields) -> Hardware:
    def number(key: str) -> int:
        return int(text) if (text := node.get(key, "")).isdecimal() else 0

    listed = len(ranges.expand(f"n[{cpus}]")) if (cpus := node.get("CPUSpecList")) else 0
    reserved = listed or number("CoreSpecCount") * number("ThreadsPerCore")
    found = {
        "cpu": number("CPUTot") - reserved,
        "mem": number("RealMemory") - number("MemSpecLimit"),
        "tmp": number("TmpDisk"),
        **counts(node.get("Gres", ""), "gres"),
        **{f"feature/{name}": 1 for name in words(node.get("AvailableFeatures", ""))},
    }
    return frozenset(found.items())
