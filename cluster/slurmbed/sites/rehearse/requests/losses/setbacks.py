"""The requests that fare worse on one side than on the other, and what each of them asks for."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from slurmbed.sites.rehearse.differences import OUTCOMES, Behaviour
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Shapes, counts
from slurmbed.sites.rehearse.requests.requests import JobRequest
from slurmbed.sites.workload.asked import by_name
from slurmbed.slurm_text import times, tres

# What a job has less of only if it asked for a number: the option, and the job's field.
_ASKED = {"nodes": "NumNodes", "ntasks": "NumTasks", "cpus-per-task": "CPUs/Task"}
# The reasons for which a job waits that time or a person ends, with no change to the site.
_PASSING = ("BeginTime", "Dependency", "JobHeldUser", "JobHeldAdmin")
_MEMORY = ("MinMemoryNode", "MinMemoryCPU")


@dataclass(frozen=True, eq=False)
class Setback:
    """A request that fares worse. `less` is empty if its outcome is worse. Else it names the
    resource that the job is given less of, and `fields` are those of the job that show it."""

    request: JobRequest
    row: Behaviour
    less: str = ""
    fields: tuple[str, ...] = ()

    @cached_property
    def options(self) -> dict[str, str]:
        return by_name(word for word in self.request.argv if word.startswith("--"))

    @cached_property
    def partitions(self) -> frozenset[str]:
        """Those of the job on either side."""
        named = (fate.job.get("Partition", "") for fate in (self.row.old, self.row.new))
        return frozenset(filter(None, ",".join(named).split(",")))

    @cached_property
    def account(self) -> str:
        return self.row.old.job.get("Account", "")

    @cached_property
    def qos(self) -> str:
        return self.row.old.job.get("QOS", "")

    @cached_property
    def given(self) -> dict[str, float]:
        """What the job has on the worse side, by the names that `limits.Limit` gives."""
        return _amounts(self.row.new.job)

    @cached_property
    def demand(self) -> dict[str, float]:
        """What the job needs, by the same names."""
        job = dict(self.row.old.job)
        # What Slurm fills in on the better side is no need: it would fill in less under a limit.
        for option, key in (("time", "TimeLimit"), ("mem", "MinMemoryNode")):
            if not self.less and option not in self.options:
                job[key] = self.row.new.job.get(key, "")
        first, _, last = self.options.get("array", "").partition("-")
        index = _number(last or first)
        return _amounts(job) | {"index": index if first else -1, "jobs": index - _number(first) + 1}

    def asks(self, of: str) -> float:
        """Return the demand for one resource. A job that names no type of a GRES may get any."""
        resource, _, scope = of.partition(" ")
        if scope == "minutes":
            return amount * self.demand["time"] if (amount := self.asks(resource)) else 0
        untyped = f"{resource.partition(':')[0]} {scope}".strip()
        return self.demand.get(of) or self.demand.get(untyped, 0)

    def fits(self, side: ComparedSide) -> bool:
        """Say whether one of the job's partitions has the nodes for it, and for all its array."""
        job, demand = self.row.old.job, self.demand
        each: dict[str, float] = {
            "cpu": _number(job.get("MinCPUsNode", "")),
            "mem": demand["mem each"] if "MinMemoryNode" in job else 0,
            "tmp": demand["tmp each"],
            **counts(job.get("TresPerNode", ""), "gres"),
            **{of: 1 for of in demand if of.startswith("feature/")},
        }
        summed = r"cpu|gres/\S+" if "MinMemoryNode" in job else r"cpu|mem|gres/\S+"
        totals = {of: n * demand["jobs"] for of, n in demand.items() if re.fullmatch(summed, of)}
        nodes = _number(self.options.get("nodes", ""))
        shapes = (side.shapes[name] for name in self.partitions & side.shapes.keys())
        return any(_has_room(own, each, totals, nodes) for own in shapes)


def _has_room(
    shapes: Shapes, each: Mapping[str, float], totals: Mapping[str, float], nodes: int
) -> bool:
    """Say whether so many `nodes` with `each` have the `totals`. With 0, any number will do."""
    able = [shape for shape in shapes if all(shape[0].get(of, 0) >= n for of, n in each.items())]
    available = sum(count for _, count in able)

    def most(of: str) -> int:
        total, left = 0, nodes or available
        for size, count in sorted(((own.get(of, 0), count) for own, count in able), reverse=True):
            total, left = total + size * min(count, left), max(left - count, 0)
        return total

    return available >= nodes and all(most(of) >= amount for of, amount in totals.items())


def setbacks(
    rows: Mapping[JobRequest, Behaviour], old: ComparedSide, new: ComparedSide
) -> Iterator[Setback]:
    """Yield a setback for each worse outcome, and for each resource that a job is given less of."""
    # Without an export, a side has only the QOS that its own partitions name.
    not_made = set() if new.knows_qos or not new.state.qos else old.state.qos.keys() - new.state.qos
    for request, row in rows.items():
        if row.old.job.get("QOS") in not_made:
            continue
        if OUTCOMES.index(row.new.outcome) > OUTCOMES.index(row.old.outcome):
            if _takes_something(found := Setback(request, row), old, new):
                yield found
        elif row.old.outcome == row.new.outcome == "accepted":
            for less, fields in _less(Setback(request, row), old, new):
                if shown := tuple(key for key in fields if key in row.rewritten):
                    yield Setback(request, row, less, shown)


def _takes_something(setback: Setback, old: ComparedSide, new: ComparedSide) -> bool:
    """Say whether a worse outcome is a loss: it is none for a held job that could never start.

    Slurm holds or refuses one that no nodes can run by the check that it fails first, which a
    raised limit changes. Releases differ in that too, and in whom they hold at a closed partition.
    """
    if setback.row.old.outcome == "accepted" or "array" in setback.options:
        return True
    return (old.release == new.release or setback.row.old.reason in _PASSING) and setback.fits(old)


def _less(
    setback: Setback, old: ComparedSide, new: ComparedSide
) -> Iterator[tuple[str, tuple[str, ...]]]:
    jobs, options = (setback.row.old.job, setback.row.new.job), setback.options
    before, after = map(_amounts, jobs)
    if 0 < after["time"] < before["time"]:
        yield "time", ("TimeLimit",)

    def sizes(side: ComparedSide, of: str) -> set[int]:
        return {own[of] for name in setback.partitions for own, _ in side.shapes.get(name, ())}

    # A job that gets all of a node has as much as the node that it happens to be given.
    had_node = before["cpu"] in sizes(old, "cpu") and before["node"] == 1
    as_asked = "MinCPUsNode" not in setback.row.rewritten
    if had_node and as_asked and after["cpu"] < min([before["cpu"], *sizes(new, "cpu")]):
        yield "cpu", ("NumCPUs",)
    has_all = after["mem each"] in {0, *sizes(new, "mem")} and not _number(options.get("mem", ""))
    per_cpu = all("MinMemoryCPU" in job for job in jobs)
    as_much = has_all or (per_cpu and after["mem per cpu"] >= before["mem per cpu"])
    # Slurm shows 0 for all of a node's memory, and rounds up what it spreads over more CPUs.
    rounding = before["cpu"] - 1 if per_cpu else 0
    if not as_much and after["mem"] + rounding < (before["mem"] or math.inf):
        yield "mem", _MEMORY
    for option, key in _ASKED.items():
        was, now = (_number(job.get(key, "")) for job in jobs)
        if now < min(was, _number(options.get(option, ""))):
            yield option, (key,)
    counted = (of for of in before if re.fullmatch(r"(gres|license)/[^:\s]+", of))
    if any(after.get(of, 0) < before[of] for of in counted):
        yield "gres", ("TresPerJob", "TresPerNode", "TresPerTask", "Licenses")


def _amounts(job: Mapping[str, str]) -> dict[str, float]:
    def megabytes(key: str) -> int:
        return tres.amount("mem", job.get(key, "")) or 0

    nodes, cpus = (_number(job.get(key, "")) or 1 for key in ("NumNodes", "NumCPUs"))
    memory = megabytes("MinMemoryNode") * nodes or megabytes("MinMemoryCPU") * cpus
    limit = job.get("TimeLimit", "")
    found: dict[str, float] = {
        "time": math.inf if limit == "UNLIMITED" else times.minutes(limit) or 0,
        "node": nodes,
        "cpu": cpus,
        "mem": memory,
        "billing": _number(job.get("Billing", "")) or cpus,
        "mem per cpu": memory / cpus,
        "tmp each": megabytes("MinTmpDiskNode"),
    }
    per = {"TresPerJob": 1, "TresPerNode": nodes, "TresPerTask": _number(job.get("NumTasks", ""))}
    for key, factor in per.items():
        given = ",".join(item for item in job.get(key, "").split(",") if item.startswith("gres/"))
        found |= {of: count * factor for of, count in counts(given, "gres").items()}
    found |= {
        f"{of} each": math.ceil(amount / nodes)
        for of, amount in found.items()
        if of in ("cpu", "mem") or of.startswith("gres/")
    }
    found |= {f"feature/{name}": 1 for name in job.get("Features", "").split("&") if name}
    return found | counts(job.get("Licenses", ""), "license")


def _number(text: str) -> int:
    """Return the number that a text starts with, as the least of a range, or else 0."""
    return int(match[0]) if (match := re.match(r"\d{1,18}", text)) else 0
