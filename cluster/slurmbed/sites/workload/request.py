"""The options that get a job what it asked for.

sacct keeps totals. What the user typed tells how they were split, and what no column has. The
totals have the last word, as a script's own options, job_submit.lua or scontrol may have set them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import isclose

from slurmbed.sites.workload import values
from slurmbed.sites.workload.records import Untold
from slurmbed.sites.workload.request_gres import gres_options
from slurmbed.sites.workload.totals import Totals, read_totals, under
from slurmbed.sites.workload.typed import Typed, typed_in
from slurmbed.slurm_text import times, tres

COLUMNS = (
    *("ReqTRES", "ReqCPUS", "ReqNodes", "ReqMem", "ReqGRES", "Timelimit", "TimelimitRaw"),
    *("AllocTRES", "AllocCPUS", "NCPUS", "AllocNodes", "NNodes", "AllocGRES"),
    *("Constraints", "Licenses"),
)
_GOT_MORE = (
    "got more CPUs than requested, as with --exclusive or whole cores. "
    "The replay asks for that many"
)
_ANY_NODES = (
    "may have wanted one node or any number, which only AllocTRES or NNodes would tell. "
    "The replay lets Slurm choose"
)
# No column tells of these, or the columns have been consulted already.
_AS_TYPED = (
    *("exclusive", "oversubscribe", "nodelist", "exclude", "prefer", "contiguous", "spread-job"),
    *("use-min-nodes", "switches", "segment", "tmp", "gres-flags", "nice", "no-kill"),
    *("requeue", "no-requeue", "partition", "qos", "wckey"),
)
# Slurm's default for tasks on a core, but for CR_ONE_TASK_PER_CORE, which would double the CPUs.
_ANY_NUMBER = 65535
# Some exports have Slurm's flag for "on each CPU" in the number of ReqMem: the highest of 32 bits.
_FOR_EACH_CPU = 1 << 31


@dataclass(frozen=True)
class Resources:
    options: tuple[str, ...]
    cpus: int
    remarks: tuple[str, ...]
    untold: frozenset[Untold]
    typed_limit: int


def request(cells: Mapping[str, str], typed: Typed | None = None) -> Resources:
    """Return the request of a row, of whose command line only `typed` counts if that is given."""
    return _request(tuple(map(cells.get, COLUMNS)), typed or typed_in(cells))


@lru_cache(maxsize=1 << 14)
def _request(texts: tuple[str | None, ...], line: Typed) -> Resources:
    """`texts` has the cell for each of COLUMNS, or None if the file lacks that column."""
    there = {column for column, text in zip(COLUMNS, texts, strict=True) if text is not None}
    cells = {column: text or "" for column, text in zip(COLUMNS, texts, strict=True)}
    typed, totals = dict(line.options), read_totals(cells)
    had = totals.got.get("cpu") or totals.asked["cpu"]
    # Slurm gives it the rest of its nodes again, however large those are.
    whole_nodes = typed.get("exclusive") in ("", "topo") and "cpu" in totals.asked
    cpus = max(totals.asked["cpu"], totals.nodes or 1) if whole_nodes else had
    nodes = _nodes(totals, typed, line.whole)
    tasks, split = _typed_tasks(totals, typed, cpus)
    gres = gres_options(totals, typed, tasks)
    options = [f"--nodes={nodes}"] if nodes else []
    options += split or _tasks(totals, cpus)
    elastic = bool(totals.nodes) and nodes != str(totals.nodes)
    memory = _typed_memory(totals, typed, had, gres)
    options += memory or _memory(totals, had, cells["ReqMem"], elastic=elastic)
    options += gres

    counted = under("license/", totals.asked if totals.requested else totals.got)
    licenses = ",".join(f"{name}:{number}" for name, number in counted.items())
    if "Licenses" not in there:
        licenses = typed.get("licenses", licenses)
    features = cells["Constraints"] if cells["Constraints"] != "(null)" else ""
    # A job that got what it preferred is recorded with that.
    if "Constraints" not in there or features == typed.get("prefer"):
        features = typed.get("constraint", "")
    column = "Timelimit" if cells["Timelimit"] else "TimelimitRaw"
    rest = {
        **_limits(values.time_option(cells[column], column), typed),
        "licenses": cells["Licenses"] if values.known(cells["Licenses"]) else licenses,
        "constraint": features,
    }
    options += [f"--{name}={value}" for name, value in rest.items() if value]
    options += [f"--{name}={typed[name]}".rstrip("=") for name in _AS_TYPED if name in typed]
    remarks = {
        _GOT_MORE: not whole_nodes and had > totals.asked.get("cpu", had),
        _ANY_NODES: not nodes and not line.whole and not {"AllocTRES", "NNodes"} & there,
    }
    said = tuple(text for text, holds in remarks.items() if holds)
    untold = () if line.whole else _untold(there, typed, started=bool(totals.got))
    minutes = times.option_minutes(typed.get("time", "0"))
    return Resources(tuple(options), had, said, frozenset(untold), minutes)


def _untold(columns: set[str], typed: Mapping[str, str], *, started: bool) -> Iterator[Untold]:
    # An option on the command line overrides the script's. Slurm filled ReqGRES in at the start.
    older = started and columns & {"ReqGRES", "AllocGRES"}
    if not older and not (
        "gpu" in typed.get("gres", "") or any(name.startswith("gpus") for name in typed)
    ):
        yield "gres"
        if "ReqTRES" not in columns:
            yield "types" if started and "AllocTRES" in columns else "tres"
    if "Constraints" not in columns and "constraint" not in typed:
        yield "constraints"


def _nodes(totals: Totals, typed: Mapping[str, str], whole: bool) -> str:
    least, had = totals.asked.get("node"), totals.got.get("node")
    if given := typed.get("nodes"):
        first, _, last = given.partition("-")
        if int(first) <= totals.node_count <= int(last or first):
            return given
    elif whole and least == 1 and "ntasks" in typed:
        return ""
    if least and had and had > least > 1:
        return f"{least}-{had}"
    return str(totals.nodes or "")


def _typed_tasks(
    totals: Totals, typed: Mapping[str, str], cpus: int
) -> tuple[int | None, list[str]]:
    """Return the number of tasks and their options, if what was typed adds up to `cpus`."""
    each, nodes = int(typed.get("ntasks-per-node", 0)), totals.node_count
    tasks, width = int(typed.get("ntasks", each * nodes)), int(typed.get("cpus-per-task", 0))
    if not tasks and not width:
        return None, []
    tasks = tasks or cpus // width
    width = width or cpus // tasks
    if tasks * width != cpus or tasks < nodes:
        return None, []
    # With a range of nodes, the number of tasks follows from those that the job gets.
    elastic = each and "ntasks" not in typed and "-" in typed.get("nodes", "")
    numbers = {
        "ntasks": 0 if elastic else tasks,
        "ntasks-per-node": each if each * nodes >= tasks else 0,
        "cpus-per-task": width if width > 1 else 0,
        "mincpus": least if (least := int(typed.get("mincpus", 0))) * nodes <= cpus else 0,
    }
    return tasks, [f"--{option}={number}" for option, number in numbers.items() if number]


def _tasks(totals: Totals, cpus: int) -> list[str]:
    if totals.nodes == 1:
        return ["--ntasks=1", f"--cpus-per-task={cpus}"] if cpus > 1 else ["--ntasks=1"]
    # Whole cores of several threads are an even number of CPUs on each node.
    share, rest = divmod(cpus, totals.nodes or totals.got.get("node", 1))
    if cpus % 2 or share < 2 or (share % 2 and not rest):
        return [f"--ntasks={cpus}"]
    # It was rounded up. Tasks of one thread could end on half a core, and be rounded up again.
    if cpus > totals.asked.get("cpu", cpus):
        return [f"--ntasks={cpus // 2}", "--cpus-per-task=2"]
    return [f"--ntasks={cpus}", f"--ntasks-per-core={_ANY_NUMBER}"]


def _typed_memory(
    totals: Totals, typed: Mapping[str, str], cpus: int, gres: list[str]
) -> list[str]:
    """Return the option for memory that was typed, if it adds up to the recorded amount."""
    total = totals.got.get("mem") or totals.asked.get("mem")
    shares = {"mem": totals.node_count, "mem-per-cpu": cpus}
    if any("gpu" in option for option in gres):
        shares["mem-per-gpu"] = (totals.got or totals.asked).get("gres/gpu", 0)
    for option, count in shares.items():
        if option in typed:
            amount = tres.amount("mem", typed[option].rstrip("Bb")) or 0
            # Nothing is all of a node's. sacct rounds, unless it is told --noconvert.
            if not (amount and total and count) or isclose(amount * count, total, rel_tol=0.006):
                return [f"--{option}={amount}M"]
    return []


def _memory(totals: Totals, cpus: int, text: str, *, elastic: bool) -> list[str]:
    """A job that is `elastic` may get another number of nodes than the record suggests."""
    # Before Slurm 21.08, ReqMem ended in n for each node or c for each CPU. 0n is all of a node's.
    text = text.removesuffix("?")
    total, unit = totals.got.get("mem") or totals.asked.get("mem"), text[-1:]
    if unit in ("n", "c"):
        amount = values.megabytes(text[:-1], "ReqMem") or 0
        if amount >= _FOR_EACH_CPU:
            amount, unit = amount - _FOR_EACH_CPU if amount < 2 * _FOR_EACH_CPU else 0, "c"
        option, count = ("mem", totals.node_count) if unit == "n" else ("mem-per-cpu", cpus)
        if not total or isclose(amount * count, total, rel_tol=0.006):
            return [f"--{option}={amount}M"] if amount else []
    if not (total := total or values.megabytes(text, "ReqMem")):
        return []
    if elastic and not total % cpus:
        return [f"--mem-per-cpu={total // cpus}M"]
    # Equal shares fit wherever the job did. So much for each CPU may not, on its fullest node.
    if share := totals.on_each_node("mem", total):
        return [f"--mem={share}M"]
    if totals.nodes and total % cpus:
        return [f"--mem={max(total // totals.nodes, 1)}M"]
    return [f"--mem-per-cpu={max(total // cpus, 1)}M"]


def _limits(recorded: str, typed: Mapping[str, str]) -> dict[str, str]:
    """Return --time and --time-min. A job with both is recorded with the limit that it got."""
    most, least = (times.option_minutes(typed.get(option, "0")) for option in ("time", "time-min"))
    if not recorded:
        return {"time": str(most or ""), "time-min": str(least or "")}
    if least and recorded.isdecimal() and least <= int(recorded):
        return {"time": str(max(most, int(recorded))), "time-min": str(least)}
    return {"time": recorded}
