"""Find the partitions in which jobs may have asked for what the record does not show."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from slurmbed.base.text import cut
from slurmbed.model.site import gres
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay.records import Outcome, UnknownKind, UnknownRequests
from slurmbed.sites.workload.records import RecordedJob, Untold
from slurmbed.slurm_text import tres
from slurmbed.slurm_text.records import Fields

Names = Mapping[str, Collection[str]]

# GPUs, and parts of them.
_GPUS = ("gpu", "mps", "shard")
_UNTOLD = "The record does not tell which jobs asked for"
_WORDS: dict[UnknownKind, str] = {
    "gres": "",
    "gres types": "the types ",
    "constraints": "the features ",
}


def unknown_requests(
    jobs: Collection[RecordedJob], outcomes: Mapping[str, Outcome], state: SiteState, members: Names
) -> tuple[tuple[UnknownRequests, ...], list[str]]:
    """Return what the record cannot tell of GPUs and features, and a note on other resources.

    `members` has each partition's nodes.
    """
    used = _by_partition(jobs, outcomes, members)
    lists = {state.settings.get("AccountingStorageTRES", ""), *(job.tres for job in jobs)}
    tracked = {name.removeprefix("gres/") for text in lists for name, _ in tres.items(text)}
    # By kind and by name, the partitions in which jobs may have asked for it.
    lost: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for partition, own in used.items():
        nodes = [state.nodes[node] for node in members[partition] if node in state.nodes]
        for found, name in _lost(own, nodes, tracked):
            lost[found][name].add(partition)
    has_requests = not any(job.untold & {"tres", "types"} for job in jobs)
    unknown = []
    for kind in filter(lost.get, _WORDS):
        names = sorted(lost[kind])
        remedy = "Export the columns ReqTRES and Constraints, or take a capture"
        if kind != "constraints" and has_requests:
            listed = _brief(f"gres/{name}" for name in names)
            remedy = f"Add {listed} to AccountingStorageTRES, and replay the jobs that come after"
        why = f"{_UNTOLD} {_WORDS[kind]}{_brief(names)}. {remedy}"
        shared = _sharing(set().union(*lost[kind].values()), {p: members[p] for p in used})
        unknown.append(UnknownRequests(kind, tuple(names), tuple(sorted(shared)), why))
    others = _brief(sorted(lost["other"]))
    return tuple(unknown), [f"{_UNTOLD.lower()} {others}, so none waits for it"] if others else []


def _by_partition(
    jobs: Iterable[RecordedJob], outcomes: Mapping[str, Outcome], members: Names
) -> dict[str, list[RecordedJob]]:
    """Return the partitions that have jobs, with one job of each kind of record."""
    kinds: dict[tuple[str, str, frozenset[Untold]], RecordedJob] = {}
    for job in jobs:
        placed = outcomes[job.id].partition if job.id in outcomes else ""
        kinds[f"{job.partition},{placed}", job.tres, job.untold] = job
    found = defaultdict(list)
    for (names, *_), job in kinds.items():
        for name in members.keys() & names.split(","):
            found[name].append(job)
    return found


def _lost(
    jobs: list[RecordedJob], nodes: list[Fields], tracked: set[str]
) -> Iterator[tuple[str, str]]:
    """Yield the kind and name of all that a partition's jobs may have asked of its nodes unseen."""
    untold = {kind for job in jobs for kind in job.untold}
    if "constraints" in untold:
        features = [{*node.get("AvailableFeatures", "").split(",")} for node in nodes] or [set()]
        # A feature that all nodes have rules none out.
        for name in set.union(*features) - set.intersection(*features) - {""}:
            yield "constraints", name
    if "gres" not in untold:
        return
    there = {name for text in {node.get("Gres", "") for node in nodes} for name in _gres(text)}
    shown = set() if "tres" in untold else tracked
    for name in there:
        if not {name, _kind(name)} & shown:
            yield "gres" if _kind(name) in _GPUS else "other", _kind(name)
    gpus = {name for name in there if _kind(name) == "gpu"}
    if len(gpus) > 1 and any("gres" in job.untold and "gres/gpu" in job.tres for job in jobs):
        for name in gpus - {"gpu"} - (set() if "types" in untold else shown):
            yield "gres types", name


def _sharing(partitions: set[str], members: Names) -> set[str]:
    """Return these partitions, and all that are joined to them by shared nodes."""
    nodes = {node for name in partitions for node in members[name]}
    joined = {name for name, own in members.items() if not nodes.isdisjoint(own)}
    return partitions if joined <= partitions else _sharing(partitions | joined, members)


def _gres(text: str) -> set[str]:
    return {name for name, count in gres.counts(text).items() if count}


def _kind(name: str) -> str:
    return name.partition(":")[0]


def _brief(names: Iterable[str]) -> str:
    return cut(", ".join(names), 120)
