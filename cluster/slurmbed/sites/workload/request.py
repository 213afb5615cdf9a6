"""The options that get a job what it had. sacct keeps totals, and not what the user typed."""

from dataclasses import dataclass
from functools import lru_cache

from slurmbed.sites.workload import values
from slurmbed.sites.workload.reading import LeftOut

COLUMNS = (
    *("ReqTRES", "ReqCPUS", "ReqNodes", "ReqMem", "Timelimit", "TimelimitRaw"),
    *("AllocTRES", "AllocCPUS", "NCPUS", "AllocNodes", "NNodes", "Constraints", "Licenses"),
)
_GOT_MORE = (
    "got more CPUs than requested, as with --exclusive or whole cores. "
    "The replay asks for that many"
)
_ANY_NODES = (
    "may have wanted one node or any number, which only AllocTRES or NNodes would tell. "
    "The replay lets Slurm choose"
)
# These are measured, and cannot be requested.
_USAGE = ("gpumem", "gpuutil")
# Slurm's default for tasks on a core, but for CR_ONE_TASK_PER_CORE, which would double the CPUs.
_ANY_NUMBER = 65535

Amounts = dict[str, int]


@dataclass(frozen=True)
class Resources:
    options: tuple[str, ...]
    cpus: int
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class _Shape:
    """What a job `asked` for and `got`, and the `nodes` that it must have if that is fixed."""

    asked: Amounts
    got: Amounts
    nodes: int | None

    def on_each_node(self, name: str, total: int) -> int | None:
        """Return the amount on each node, unless the record speaks against equal shares."""
        if self.nodes:
            return None if total % self.nodes else total // self.nodes
        share = self.asked.get(name, 0) // self.asked.get("node", 1)
        return share if share and share * self.got.get("node", 0) == self.got.get(name) else None


@lru_cache(maxsize=4096)
def request(texts: tuple[str, ...]) -> Resources:
    """`texts` has a row's cell for each of COLUMNS."""
    cells = dict(zip(COLUMNS, texts, strict=True))
    asked = _amounts(cells, "ReqTRES", cpu=("ReqCPUS",), node=("ReqNodes",))
    got = _amounts(cells, "AllocTRES", cpu=("AllocCPUS", "NCPUS"), node=("AllocNodes", "NNodes"))
    least, had = asked.get("node"), got.get("node")
    if not (cpus := got.get("cpu") or asked.get("cpu")):
        raise LeftOut("has no CPU in any column")
    if (had or least or 1) > cpus:
        raise LeftOut("has more nodes than CPUs")

    # A job that leaves the number of nodes to Slurm is recorded as asking for one.
    if least and had and had > least:
        nodes, options = None, [f"--nodes={least}-{had}"] if least > 1 else []
    else:
        nodes = had or (least if least != 1 or cpus == 1 else None)
        options = [f"--nodes={nodes}"] if nodes else []
    shape = _Shape(asked, got, nodes)
    requested = values.known(cells["ReqTRES"])
    options += [*_tasks(shape, cpus), *_memory(shape, cpus, cells["ReqMem"])]
    options += _gres(shape, requested)

    column = "Timelimit" if cells["Timelimit"] else "TimelimitRaw"
    counted = _under("license/", asked if requested else got)
    licenses = ",".join(f"{name}:{number}" for name, number in counted.items())
    rest = {
        "time": values.time_option(cells[column], column),
        "licenses": cells["Licenses"] if values.known(cells["Licenses"]) else licenses,
        "constraint": cells["Constraints"] not in ("", "(null)") and cells["Constraints"],
    }
    options += [f"--{name}={value}" for name, value in rest.items() if value]
    remarks = {_GOT_MORE: cpus > asked.get("cpu", cpus), _ANY_NODES: not nodes and not had}
    return Resources(tuple(options), cpus, tuple(text for text, holds in remarks.items() if holds))


def _amounts(cells: dict[str, str], tres: str, **others: tuple[str, ...]) -> Amounts:
    amounts = values.tres(cells[tres], tres)
    for name, columns in others.items():
        for column in columns:
            if name not in amounts and (amount := values.count(cells[column], column)):
                amounts[name] = amount
    return amounts


def _tasks(shape: _Shape, cpus: int) -> list[str]:
    if shape.nodes == 1:
        return ["--ntasks=1", f"--cpus-per-task={cpus}"] if cpus > 1 else ["--ntasks=1"]
    # Whole cores of several threads are an even number of CPUs on each node.
    share, rest = divmod(cpus, shape.nodes or shape.got.get("node", 1))
    if cpus % 2 or share < 2 or (share % 2 and not rest):
        return [f"--ntasks={cpus}"]
    # It was rounded up. Tasks of one thread could end on half a core, and be rounded up again.
    if cpus > shape.asked.get("cpu", cpus):
        return [f"--ntasks={cpus // 2}", "--cpus-per-task=2"]
    return [f"--ntasks={cpus}", f"--ntasks-per-core={_ANY_NUMBER}"]


def _memory(shape: _Shape, cpus: int, text: str) -> list[str]:
    # Before Slurm 21.08, ReqMem ended in n for each node or c for each CPU. 0n is all of a node's.
    text = text.removesuffix("?")
    if option := {"n": "--mem", "c": "--mem-per-cpu"}.get(text[-1:]):
        amount = values.megabytes(text[:-1], "ReqMem")
        return [f"{option}={amount}M"] if amount else []
    total = shape.got.get("mem") or shape.asked.get("mem") or values.megabytes(text, "ReqMem")
    if not total:
        return []
    # Equal shares fit wherever the job did. So much for each CPU may not, on its fullest node.
    if share := shape.on_each_node("mem", total):
        return [f"--mem={share}M"]
    if shape.nodes and total % cpus:
        return [f"--mem={max(total // shape.nodes, 1)}M"]
    return [f"--mem-per-cpu={max(total // cpus, 1)}M"]


def _gres(shape: _Shape, requested: bool) -> list[str]:
    # What a job got has the type that Slurm chose, and with --exclusive all of its nodes' GPUs.
    totals = _under("gres/", shape.asked if requested else shape.got)
    wanted: Amounts = {}
    for kind in dict.fromkeys(name.partition(":")[0] for name in totals):
        typed = {name: n for name, n in totals.items() if name.startswith(f"{kind}:")}
        if kind not in totals or (requested and sum(typed.values()) == totals[kind]):
            wanted |= typed
        elif kind not in _USAGE:
            wanted[kind] = totals[kind]
    shares = {name: shape.on_each_node(f"gres/{name}", total) for name, total in wanted.items()}
    gpus = [name for name in wanted if name.partition(":")[0] == "gpu"]
    in_all = [] if all(shares[name] for name in gpus) else gpus
    nodes = shape.nodes or shape.asked.get("node", 1)
    lists = {
        "gpus": [f"{name}:{wanted[name]}".removeprefix("gpu:") for name in in_all],
        "gres": [
            f"{name}:{shares[name] or -(-total // nodes)}"
            for name, total in wanted.items()
            if name not in in_all
        ],
    }
    return [f"--{option}={','.join(items)}" for option, items in lists.items() if items]


def _under(prefix: str, amounts: Amounts) -> Amounts:
    return {name.removeprefix(prefix): n for name, n in amounts.items() if name.startswith(prefix)}
