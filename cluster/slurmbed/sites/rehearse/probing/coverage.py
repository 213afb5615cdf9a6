"""What the rounds of a model have tried, what the next should run, and what stays untried."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from slurmbed.model.site import ranges
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.sample import Shapes
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import TURNED_AWAY, Check

# A check, and the partition to look in if it failed or was refused.
Result = tuple[Check, PartitionAccess | None]


@dataclass(frozen=True)
class Coverage:
    """`results` has each check by its name, and `nodes` are those that ran."""

    results: Mapping[str, Result] = field(default_factory=dict)
    nodes: tuple[str, ...] = ()
    # The partitions that turned a job away, and may take one that has more nodes.
    crowded: frozenset[str] = frozenset()

    @property
    def checks(self) -> list[Check]:
        return [check for check, _ in self.results.values()]

    @property
    def lacks_pair(self) -> bool:
        """Whether no round has had two nodes for one job."""
        steps = (check for check in self.checks if check.kind == "multi-node")
        return any(check.outcome == "skipped" and not check.cause for check in steps)

    def passed(self, name: str) -> bool:
        return name in self.results and self.results[name][0].outcome == "passed"

    def has_settled(self, name: str) -> bool:
        """Say whether a check has an answer that a round with other nodes would not change."""
        if name not in self.results:
            return False
        check, access = self.results[name]
        if check.kind == "partition":
            crowded = access and access.name in self.crowded and check.outcome == "skipped"
            return check.cause != "left out" and not crowded
        # A user's job may name nodes that have not run yet.
        misplaced = not access and check.cause in TURNED_AWAY
        return bool(check.doubt) or (check.outcome != "skipped" and not misplaced)

    def after(
        self, results: Iterable[Result], nodes: Sequence[str], crowded: Collection[str] = ()
    ) -> "Coverage":
        """Return it with a further round. That can improve an open check, and fail any."""
        merged = dict(self.results)
        for check, access in results:
            known = merged.get(check.name, (check,))[0]
            if check.name not in merged or _rank(check) > _rank(known):
                merged[check.name] = check, access
            elif check.outcome == known.outcome == "failed" and check.name == "nodes":
                merged[check.name] = replace(known, detail=f"{known.detail}; {check.detail}"), None
        every = (*dict.fromkeys((*self.nodes, *nodes)),)
        if (health := merged.get("nodes")) and health[0].outcome == "passed":
            merged["nodes"] = replace(health[0], detail=f"{len(every)} in service"), None
        return Coverage(merged, every, self.crowded | {*crowded})


def _rank(check: Check) -> int:
    """Return how much a check tells. Of two rounds' answers, the higher counts."""
    if check.outcome == "failed":
        return 2 if check.cause in TURNED_AWAY else 5
    if check.outcome == "passed":
        return 3
    return 4 if check.doubt else int(check.cause not in ("", "left out"))


def wanted(layout: Layout, shapes: Shapes, so_far: Coverage, budget: int) -> Iterator[list[str]]:
    """Yield the groups of nodes that would get something untried tried, if they ran together."""

    def together(access: PartitionAccess) -> list[str]:
        members = (name for name in layout.members[access.name] if name not in layout.unusable)
        return shapes.islands.largest(access.name, members)

    pair: list[str] = []
    for check, access in so_far.results.values():
        if check.kind != "partition" or not access:
            continue
        least = access.partition.number("minnodes", 1)
        if check.cause == "left out":
            senders = ranges.expand(",".join(access.partition.items("allocnodes")))
            sender = [] if access.on else [name for name in senders if name in layout.nodes][:1]
            # The model lifts a MinNodes that its nodes do not reach.
            yield [*dict.fromkeys(sender + together(access)[: least if 1 < least <= budget else 1])]
        elif not so_far.has_settled(check.name):
            if len(most := together(access)[:budget]) > len(access.nodes):
                yield most
        elif check.outcome == "passed" and access.partition.number("maxnodes", 2) > 1:
            pair = pair if pair[1:] else together(access)[:2]
    yield from ([names[0]] for names in _kinds_left(layout, shapes, so_far))
    if so_far.lacks_pair and pair[1:]:
        yield pair


def next_round(
    groups: Iterable[list[str]], budget: int, rounds: Sequence[Collection[str]]
) -> set[str]:
    """Return the nodes of as many groups as fit the budget, but of none that has run together."""
    chosen: set[str] = set()
    for group in groups:
        if len(both := chosen | {*group}) <= budget and not any(map({*group}.issubset, rounds)):
            chosen = both
    return chosen


def doubts(layout: Layout, shapes: Shapes, so_far: Coverage) -> Iterator[Finding]:
    """Yield a finding for each partition, GPU job and kind of node that was not tried."""
    for check, access in so_far.results.values():
        if not access or check.outcome != "skipped" or check.kind not in ("partition", "gpu"):
            continue
        if check.cause == "left out":
            fix = "Raise --max-nodes, or name its nodes and a host of its AllocNodes with --node."
        elif check.cause == "unknown name":
            fix = "Give the site's database with --accounts and --qos."
        elif check.cause in TURNED_AWAY and access.privileged:
            fix = "Only root may use it, and was refused: try it by hand, and accept this."
        elif check.cause in TURNED_AWAY:
            fix = "Give what the site asks of such a job with --job-option."
            if access.name in so_far.crowded:
                fix += " If that is more nodes than the model has, give --full-size."
        else:
            continue
        message = f"{check.name} was not tried, as {check.detail}"
        found = Finding.at(access.partition.head, "warning", message, fix)
        yield found.in_doubt(f"{check.name} was not tried")
    for names in _kinds_left(layout, shapes, so_far):
        message = f"no node of the shape of {ranges.brief(names)} ran"
        fix = "Raise --max-nodes, name one with --node, or give --full-size."
        found = Finding.at(layout.nodes[names[0]].head, "warning", message, fix)
        yield found.in_doubt(f"the shape of {names[0]} was not tried")


def _kinds_left(layout: Layout, shapes: Shapes, so_far: Coverage) -> list[list[str]]:
    """Return the nodes in service of each kind that has not run."""
    ran = {shapes.kind(name) for name in so_far.nodes if name in layout.nodes}
    left: dict[object, list[str]] = {}
    for name in layout.in_service:
        if (kind := shapes.kind(name)) not in ran:
            left.setdefault(kind, []).append(name)
    return [*left.values()]
