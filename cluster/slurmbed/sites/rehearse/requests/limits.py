"""The options that lie at a limit, and on both sides of it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slurmbed.model.site import gres, ranges
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.requests.policy import Options
from slurmbed.slurm_text.records import Fields
from slurmbed.slurm_text.times import minutes
from slurmbed.slurm_text.tres import amounts, items

# An array stands for many jobs. Its tasks start one by one, and must each be scheduled.
MOST_RUNNING = 1000

_HOUR = 60
_OF_PARTITIONS = {
    "MaxNodes": "node",
    "MinNodes": "node",
    "TotalNodes": "node",
    "TotalCPUs": "cpu",
    "MaxCPUsPerNode": "cpu each",
    "MaxCPUsPerSocket": "cpu each",
    "MaxMemPerNode": "mem each",
    "MaxMemPerCPU": "mem per cpu",
}


@dataclass(frozen=True, order=True)
class Limit:
    """A limit `of` time, jobs, queued jobs or an array's index, or of a TRES. A TRES with ` each`
    is for each node, and one with ` minutes` is multiplied by time."""

    of: str
    value: int

    @property
    def resource(self) -> str:
        return self.of.partition(" ")[0]

    def probes(self, node_memory: int) -> Iterator[Options]:
        """Yield the options that ask for one less than the limit, for it, and for one more."""
        if self.of == "jobs" and self.value > MOST_RUNNING:
            return
        value = self.value // _HOUR if self.of.endswith(" minutes") else self.value
        for number in (value - 1, value, value + 1):
            if number > 0:
                yield self._asking(number, node_memory)

    def _asking(self, number: int, node_memory: int) -> Options:
        resource, _, scope = self.of.partition(" ")
        kind, _, name = resource.partition("/")
        options: dict[str, str | None] = {"time": str(_HOUR)} if scope == "minutes" else {}
        options |= {"nodes": "1"} if scope == "each" else {}
        if self.of == "mem per cpu":
            return {"mem-per-cpu": str(number), "mem": None}
        if resource == "mem" and scope != "each" and number > node_memory > 0:
            nodes = math.ceil((self.value + 1) / node_memory)
            share = number // nodes + (number > self.value) - (number < self.value)
            return options | {"nodes": str(nodes), "mem": str(share)}
        if re.fullmatch(r"gres/gpu(:.*)?", resource) and scope != "each":
            return options | {"gpus": f"{name}:{number}".removeprefix("gpu:"), "gres": None}
        if name:
            return options | {"licenses" if kind == "license" else "gres": f"{name}:{number}"}
        if resource in ("jobs", "queued", "index"):
            array = str(number) if resource == "index" else f"0-{number - 1}"
            return {"array": array, **({} if resource == "jobs" else {"hold": ""})}
        option = {"time": "time", "node": "nodes", "mem": "mem", "tmp": "tmp"}.get(resource)
        return options | {option or "ntasks": str(number)}


def of_database(record: Fields) -> set[Limit]:
    """Return the limits of a QOS or an association."""
    return {limit for column, text in record.items() for *_, limit in of_column(column, text)}


def of_column(column: str, text: str) -> Iterator[tuple[str, str, Limit]]:
    """Yield the limits in one of sacctmgr's columns, each with its TRES and its value as shown."""
    if "Wall" in column and (limit := minutes(text)) is not None:
        yield "", text, Limit("time", limit)
    elif "TRES" in column:
        scope = " each" if "PerNode" in column else " minutes" if "Mins" in column else ""
        shown = dict(items(text))
        for name, amount in amounts(text).items():
            yield name, shown[name], Limit(name + scope, amount)
    elif text.isdecimal() and "Accrue" not in column and ("Jobs" in column or "Submit" in column):
        yield "", text, Limit("queued" if "Submit" in column else "jobs", int(text))


def of_cluster(state: SiteState) -> set[Limit]:
    settings = state.settings
    own = {"MaxArraySize": "index", "MaxTasksPerNode": "cpu each"}
    found = {
        Limit(of, int(n)) for key, of in own.items() if (n := settings.get(key, "")).isdecimal()
    }
    for name, count in re.findall(r"([^,:]+)(?::(\d+))?", settings.get("Licenses", "")):
        found.add(Limit(f"license/{name}", int(count or 1)))
    return found


def of_partition(state: SiteState, name: str) -> set[Limit]:
    """Return a partition's own limits, its QOS's, and those of each shape of its nodes."""
    if not (partition := state.partitions.get(name)):
        return set()
    memory = {key: text for key, text in state.settings.items() if key.startswith("MaxMemPer")}
    found = of_database(state.qos.get(partition.get("QoS", ""), {}))
    for fields in (memory, partition):
        given = ((of, fields.get(key, "")) for key, of in _OF_PARTITIONS.items())
        found |= {Limit(of, int(text)) for of, text in given if text.isdecimal() and int(text)}
    if (limit := minutes(partition.get("MaxTime", ""))) is not None:
        found.add(Limit("time", limit))
    for node in shapes(state, name):
        sizes = {"cpu each": node["CPUTot"], "tmp": node.get("TmpDisk", "0")}
        found |= {Limit(of, int(text)) for of, text in sizes.items() if int(text)}
        found.add(Limit("mem each", int(node["RealMemory"]) - int(node.get("MemSpecLimit", 0))))
        counts = gres.counts(node.get("Gres", ""))
        found |= {Limit(f"gres/{kind} each", count) for kind, count in counts.items()}
    return found


def shapes(state: SiteState, partition: str) -> Sequence[Fields]:
    """Return one node of each shape in a partition."""
    names = ranges.expand(state.partitions.get(partition, {}).get("Nodes", ""))
    keys = ("CPUTot", "RealMemory", "MemSpecLimit", "TmpDisk", "Gres", "AvailableFeatures")
    nodes = (state.nodes[name] for name in names if name in state.nodes)
    return [*{(*map(node.get, keys),): node for node in nodes}.values()]
