"""The options that get a job its GPUs and other generic resources."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from slurmbed.model.site import gres
from slurmbed.sites.workload.totals import Amounts, Totals, under

# These are measured, and cannot be requested.
_USAGE = ("gpumem", "gpuutil")


class _Wish(NamedTuple):
    """So many of `name`, which may have a type, as `option` takes them; `total` in all."""

    option: str
    name: str
    number: int
    total: int

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    def __str__(self) -> str:
        item = f"{self.name}:{self.number}"
        return item if self.option == "gres" else item.removeprefix("gpu:")


def gres_options(totals: Totals, typed: Mapping[str, str], tasks: int | None) -> list[str]:
    """Ask for each kind as the user did, unless the record has another amount or type of it.

    `tasks` is the number that the other options ask for, if it is the one that the user chose.
    """
    recorded, wishes = [*_recorded(totals)], []
    given = [*_typed(totals, typed, tasks)]
    for kind in dict.fromkeys(wish.kind for wish in (*recorded, *given)):
        kept, own = ([wish for wish in found if wish.kind == kind] for found in (recorded, given))
        types = {wish.name for wish in kept} - {kind}
        agrees = sum(wish.total for wish in kept) == sum(wish.total for wish in own)
        wishes += own if not kept or (agrees and types <= {wish.name for wish in own}) else kept
    lists = {
        option: ",".join(str(wish) for wish in wishes if wish.option == option)
        for option in ("gpus", "gpus-per-task", "gres")
    }
    return [f"--{option}={items}" for option, items in lists.items() if items]


def _recorded(totals: Totals) -> Iterator[_Wish]:
    # What a job got has the type that Slurm chose, and with --exclusive all of its nodes' GPUs.
    got = under("gres/", totals.got)
    amounts = under("gres/", totals.asked) if totals.requested else got
    # Where only types are tracked, a request for any type shows only in what the job got.
    asked = {name.partition(":")[0] for name in amounts}
    amounts |= {name: n for name, n in got.items() if name.partition(":")[0] not in {*got, *asked}}
    wanted: Amounts = {}
    for kind in dict.fromkeys(name.partition(":")[0] for name in amounts):
        typed = {name: n for name, n in amounts.items() if name.startswith(f"{kind}:")}
        if kind not in amounts or (totals.requested and sum(typed.values()) == amounts[kind]):
            wanted |= typed
        elif kind not in _USAGE:
            wanted[kind] = amounts[kind]
    shares = {name: totals.on_each_node(f"gres/{name}", total) for name, total in wanted.items()}
    gpus = [name for name in wanted if name.partition(":")[0] == "gpu"]
    in_all = [] if all(shares[name] for name in gpus) else gpus
    nodes = totals.nodes or totals.asked.get("node", 1)
    for name, total in wanted.items():
        if name in in_all:
            yield _Wish("gpus", name, total, total)
        else:
            yield _Wish("gres", name, shares[name] or -(-total // nodes), total)


def _typed(totals: Totals, typed: Mapping[str, str], tasks: int | None) -> Iterator[_Wish]:
    def gpus(option: str) -> Amounts:
        items = (f"gpu:{item}" for item in typed.get(option, "").split(",") if item)
        return gres.counts(",".join(items))

    # The record's request counts them on the fewest nodes that would do.
    nodes = totals.asked.get("node", 1) if totals.requested else totals.node_count
    sockets = int(typed.get("sockets-per-node", 1))
    each = gres.counts(re.sub(r"\bgres[:/]", "", typed.get("gres", "")))
    each |= gpus("gpus-per-node")
    each |= {name: number * sockets for name, number in gpus("gpus-per-socket").items()}
    for name, number in each.items():
        if number and name.lower() != "none":
            yield _Wish("gres", name, number, number * nodes)
    for name, number in gpus("gpus").items():
        if number:
            yield _Wish("gpus", name, number, number)
    of_tasks = re.findall(r"gres[:/](gpu\b[^,]*)", typed.get("tres-per-task", "").replace("=", ":"))
    for name, number in (gpus("gpus-per-task") or gres.counts(",".join(of_tasks))).items():
        if number and tasks:
            yield _Wish("gpus-per-task", name, number, number * tasks)
        elif number and "gpus" not in typed:
            total = number * int(typed.get("ntasks", nodes))
            yield _Wish("gpus", name, total, total)
