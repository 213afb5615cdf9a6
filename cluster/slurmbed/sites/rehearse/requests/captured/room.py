"""Bounds on what a request takes of a partition's nodes.

They decide no fate. They only tell which requests so plainly fit that one can stand for the others.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from slurmbed.model.site import gres, ranges
from slurmbed.sites.controller.people import listed
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.workload.asked import by_name
from slurmbed.slurm_text.records import Fields

# The least and the most of something.
Span = tuple[float, float]
ANY: Span = (0, math.inf)

_UNDERSTOOD = {"nodes", "ntasks", "cpus-per-task", "mem", "mem-per-cpu", "gres", "constraint"}
NO_TASK_LIMIT = "65535"
_PACKED = f"--ntasks-per-core={NO_TASK_LIMIT}"
# With one of these, Slurm gives a job other CPUs than the bounds allow for.
_SPECIAL = ("CPUSpecList", "RestrictedCoresPerGPU")
_OF_NODES = (
    *("CPUTot", "Sockets", "CoresPerSocket", "ThreadsPerCore", "CoreSpecCount", "RealMemory"),
    *("MemSpecLimit", "TmpDisk", "Gres", "AvailableFeatures", *_SPECIAL),
)


class Size(NamedTuple):
    """A request's numbers, of which 0 is not given. If it is `odd`, they are not all of it."""

    least_nodes: int
    most_nodes: int
    tasks: int
    width: int
    mem: int
    mem_per_cpu: int
    gres: tuple[tuple[str, int], ...]
    constraint: str
    packs: bool
    odd: bool


class NodeShape(NamedTuple):
    """What a job can have of a node."""

    cpus: int
    threads: int
    mem: int
    gres: tuple[tuple[str, int], ...]
    features: frozenset[str]
    tmp: int
    special: tuple[str, ...]


@dataclass(frozen=True)
class NodePool:
    """A partition's nodes in service, and the settings that hand them out.

    With `whole`, a job gets more than its own cores. `odd` has the settings that bounds cannot
    allow for, and `odd_gres` those that concern only jobs with generic resources.
    """

    shapes: frozenset[tuple[NodeShape, int]]
    # Those of them that are kept for some users.
    reserved: frozenset[tuple[NodeShape, int]]
    # For each node, and for each CPU.
    default_mem: tuple[int, int]
    most_cpus: float
    most_tasks: float
    most_mem_per_cpu: float
    packs: bool
    whole: bool
    odd: bool
    odd_gres: bool


@lru_cache(maxsize=1 << 16)
def size_of(options: tuple[str, ...]) -> Size:
    given = by_name(tuple(option for option in options if option != _PACKED))
    least, _, most = given.get("nodes", "").partition("-")
    texts = [least, most or least, given.get("ntasks", ""), given.get("cpus-per-task", "")]
    texts += [given.get(name, "").removesuffix("M") for name in ("mem", "mem-per-cpu")]
    least_nodes, most_nodes, tasks, width, mem, each = (
        int(text) if text.isdecimal() else 0 for text in texts
    )
    constraint = given.get("constraint", "")
    odd = not _UNDERSTOOD.issuperset(given) or not all(t.isdecimal() for t in texts if t)
    odd = odd or not tasks or not re.fullmatch(r"[\w.&-]*|[\w.|-]*", constraint)
    counted, packs = _counted(given.get("gres", "")), _PACKED in options
    return Size(least_nodes, most_nodes, tasks, width, mem, each, counted, constraint, packs, odd)


def pool_of(
    state: SiteState, partition: Fields, unusable: Collection[str], reserved: Collection[str]
) -> NodePool:
    names = [n for n in ranges.expand(partition.get("Nodes", "")) if n in state.nodes]
    names = [name for name in names if name not in unusable]
    shapes, settings = _shapes(state, names), state.settings

    def most(key: str) -> float:
        texts = (fields.get(key, "") for fields in (partition, settings))
        return min(
            (int(text) for text in texts if text.isdecimal() and int(text)), default=math.inf
        )

    selects = " ".join(f.get("SelectTypeParameters", "") for f in (partition, settings)).upper()
    sharing = " ".join(partition.get(key, "") for key in ("OverSubscribe", "Exclusive")).upper()
    whole = "linear" in settings.get("SelectType", "") or "SOCKET" in selects
    whole = whole or "EXCLUSIVE" in sharing or "NODE" in sharing or "TOPO" in sharing
    of_gpus = ("JobDefaults", "DefCpuPerGPU", "DefMemPerGPU")
    defaults = " ".join(own.get(key, "") for own in (partition, settings) for key in of_gpus)
    memories = (_default_mem(fields) for fields in (partition, settings))
    odd = most("MaxCPUsPerSocket") < math.inf or any(shape.special for shape in shapes)
    return NodePool(
        frozenset(shapes.items()),
        frozenset(_shapes(state, [name for name in names if name in reserved]).items()),
        next(filter(any, memories), (0, 0)),
        most("MaxCPUsPerNode"),
        most("MaxTasksPerNode"),
        most("MaxMemPerCPU"),
        "ONE_TASK_PER_CORE" not in selects,
        whole,
        odd,
        bool(re.search(r"[1-9]", defaults)) or "GRES_BIND" in selects,
    )


def too_large(size: Size, pool: NodePool) -> str:
    """Return what a request plainly wants more of than the nodes have, if anything."""
    shapes = [shape for shape, _ in pool.shapes]
    if max(size.least_nodes, 1) > sum(count for _, count in pool.shapes):
        return "nodes"
    widest = max(shape.cpus for shape in shapes)
    if size.width > widest or size.tasks * max(size.width, 1) > widest * (
        size.most_nodes or math.inf
    ):
        return "cpus"
    if size.gres and not any(shape.gres for shape in shapes):
        return "gres"
    return "mem" if size.mem > max(shape.mem for shape in shapes) else ""


def bounds(size: Size, pool: NodePool) -> Mapping[str, Span] | None:
    """Return the span of each TRES that a request gets, or None unless it plainly fits.

    `NAME each` is for one node. A TRES that is left out is not taken, unless the pool is `whole`.
    """
    if not (size.mem or size.mem_per_cpu):
        size = size._replace(mem=pool.default_mem[0], mem_per_cpu=pool.default_mem[1])
    if size.odd or pool.odd or (size.gres and pool.odd_gres) or not (size.mem or size.mem_per_cpu):
        return None
    least, width = max(size.least_nodes, 1), max(size.width, 1)
    most, cpus, usable = least, 0, Counter[int]()
    for shape, count in pool.shapes:
        if room := _tasks_on(shape, size, pool):
            needed = math.ceil(size.tasks / room)
            usable[needed] += count - dict(pool.reserved).get(shape, 0)
            most = max(most, needed)
            cpus = max(cpus, shape.cpus if pool.whole else shape.threads)
    allowed = min(size.most_nodes or size.tasks, size.tasks)
    if not any(
        max(needed, least) <= min(allowed, sum(n for k, n in usable.items() if k <= needed))
        for needed in usable
    ):
        return None
    # A node with room for no task by this count may still get one from Slurm.
    if sum(usable.values()) < sum(count for _, count in pool.shapes):
        most = allowed
        cpus = max(shape.cpus if pool.whole else shape.threads for shape, _ in pool.shapes)
    most = min(most, allowed)
    low = size.tasks * width
    high = most * cpus if pool.whole else size.tasks * _round_up(width, cpus)
    if size.mem_per_cpu > pool.most_mem_per_cpu or size.mem > pool.most_mem_per_cpu * (
        width * (size.tasks if most == 1 else 1)
    ):
        # Slurm then gives it more CPUs.
        return None
    memory = (size.mem * least, size.mem * most)
    if size.mem_per_cpu:
        memory = (size.mem_per_cpu * low, size.mem_per_cpu * high)
    spans: dict[str, Span] = {"node": (least, most), "cpu": (low, high), "mem": memory}
    fullest = (high - (least - 1) * width) if not pool.whole else cpus
    spans["node each"], spans["cpu each"] = (1, 1), (low / most, fullest)
    spans["mem each"] = (size.mem, size.mem)
    if size.mem_per_cpu:
        spans["mem each"] = (memory[0] / most, size.mem_per_cpu * fullest)
    for name, count in size.gres:
        for own in {name, name.partition(":")[0]}:
            spans[f"gres/{own} each"] = (count, math.inf if pool.whole else count)
            spans[f"gres/{own}"] = (count * least, math.inf if pool.whole else count * most)
    return spans


def _tasks_on(shape: NodeShape, size: Size, pool: NodePool) -> int:
    """Return how many of a request's tasks one node surely holds."""
    wanted = re.split(r"[&|]", size.constraint) if size.constraint else []
    has = any if "|" in size.constraint else all
    if size.mem > shape.mem or not has(feature in shape.features for feature in wanted):
        return 0
    for name, count in size.gres:
        # Slurm may not add up the types.
        if all(n < count for own, n in shape.gres if name in (own, own.partition(":")[0])):
            return 0
    cpus = int(min(shape.cpus, pool.most_cpus))
    if size.mem_per_cpu:
        cpus = min(cpus, shape.mem // size.mem_per_cpu)
    if pool.whole and cpus < shape.cpus:
        return 0
    width = max(size.width, 1)
    if width > 1 or not (size.packs or pool.packs):
        width = _round_up(width, shape.threads)
    return int(min((cpus - cpus % shape.threads) // width, pool.most_tasks))


def _shapes(state: SiteState, names: Collection[str]) -> Counter[NodeShape]:
    shapes: Counter[NodeShape] = Counter()
    for texts, count in Counter((*map(state.nodes[n].get, _OF_NODES),) for n in names).items():
        shapes[_shape({k: text for k, text in zip(_OF_NODES, texts, strict=True) if text})] += count
    return shapes


def _default_mem(fields: Fields) -> tuple[int, int]:
    texts = (fields.get(f"DefMemPer{of}", "") for of in ("Node", "CPU"))
    per_node, per_cpu = (int(text) if text.isdecimal() else 0 for text in texts)
    return per_node, per_cpu


def _shape(node: Fields) -> NodeShape:
    def number(key: str, otherwise: int = 0) -> int:
        return int(node[key]) if node.get(key, "").isdecimal() else otherwise

    cpus, threads = number("CPUTot"), number("ThreadsPerCore", 1)
    special = [node[key] for key in _SPECIAL if node.get(key, "0") != "0"]
    # CPUs may count cores or sockets, in place of threads.
    if cpus != (cores := number("Sockets", 1) * number("CoresPerSocket", 1)) * threads:
        special += [] if cpus == cores else [f"{cores} cores"]
        threads = 1
    return NodeShape(
        cpus - number("CoreSpecCount") * threads,
        threads,
        number("RealMemory") - number("MemSpecLimit"),
        _counted(node.get("Gres", "")),
        frozenset(listed(node, "AvailableFeatures")),
        number("TmpDisk"),
        tuple(special),
    )


def _counted(text: str) -> tuple[tuple[str, int], ...]:
    """Return each `NAME[:TYPE]` of a list of generic resources, with its count."""
    return tuple(sorted(gres.counts(text).items()))


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
