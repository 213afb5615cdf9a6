"""The amounts that sacct keeps of a job, which are totals over its nodes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from slurmbed.model.site import gres
from slurmbed.sites.workload import values
from slurmbed.sites.workload.reading import LeftOut

Amounts = dict[str, int]

# Older releases write the number of the plugin in AllocGRES.
_GPU_PLUGIN = "7696487"


@dataclass(frozen=True)
class Totals:
    """What a job `asked` for and `got`, and the `nodes` that it must have if that is fixed.

    It is `requested` if the record has the request's own TRES, and not only the allocation's.
    """

    asked: Amounts
    got: Amounts
    nodes: int | None
    requested: bool

    def on_each_node(self, name: str, total: int) -> int | None:
        """Return the amount on each node, unless the record speaks against equal shares."""
        if self.nodes:
            return None if total % self.nodes else total // self.nodes
        share = self.asked.get(name, 0) // self.asked.get("node", 1)
        return share if share and share * self.got.get("node", 0) == self.got.get(name) else None

    @property
    def node_count(self) -> int:
        return self.got.get("node") or self.asked.get("node", 1)


def read_totals(cells: Mapping[str, str]) -> Totals:
    asked = _amounts(cells, "ReqTRES", cpu=("ReqCPUS",), node=("ReqNodes",))
    got = _amounts(cells, "AllocTRES", cpu=("AllocCPUS", "NCPUS"), node=("AllocNodes", "NNodes"))
    least, had = asked.get("node"), got.get("node")
    # With --overcommit a job asks for one CPU, and gets one on each node.
    if "cpu" in asked:
        asked["cpu"] = max(asked["cpu"], least or 1)
    if not (cpus := got.get("cpu") or asked.get("cpu")):
        raise LeftOut("has no CPU in any column")
    if (had or least or 1) > cpus:
        raise LeftOut("has more nodes than CPUs")
    # A job that leaves the number of nodes to Slurm is recorded as asking for one.
    if least and had and had > least:
        nodes = None
    else:
        nodes = had or (least if least != 1 or cpus == 1 else None)
    for name, number in (_older(cells["ReqGRES"], had) or _older(cells["AllocGRES"], had)).items():
        asked.setdefault(name, number)
        if had:
            got.setdefault(name, number)
    # In the oldest exports, ReqTRES may have no more than CPUs and nodes.
    partial = "mem" in got and asked.keys() <= {"cpu", "node"}
    return Totals(asked, got, nodes, values.known(cells["ReqTRES"]) and not partial)


def under(prefix: str, amounts: Amounts) -> Amounts:
    return {name.removeprefix(prefix): n for name, n in amounts.items() if name.startswith(prefix)}


def _amounts(cells: Mapping[str, str], tres: str, **others: tuple[str, ...]) -> Amounts:
    amounts = values.tres(cells[tres], tres)
    for name, columns in others.items():
        for column in columns:
            if name not in amounts and (amount := values.count(cells[column], column)):
                amounts[name] = amount
    return amounts


def _older(text: str, nodes: int | None) -> Amounts:
    """Read ReqGRES or AllocGRES, which Slurm had before 20.11, as TRES."""
    amounts = {}
    for per, items in re.findall(r"(?:PER_([A-Z]+):)?(\S+)", text if values.known(text) else ""):
        factor = {"": 1, "JOB": 1, "NODE": nodes or 1}.get(per, 0)
        for name, number in gres.counts(items.replace(_GPU_PLUGIN, "gpu")).items():
            if number * factor:
                amounts[f"gres/{name}"] = number * factor
    return amounts
