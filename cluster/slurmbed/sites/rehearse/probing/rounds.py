"""Boot the model again with other nodes, until each partition and kind of node has been tried."""

from collections.abc import Collection, Iterator
from contextlib import closing

from slurmbed.base import progress
from slurmbed.model.site import ranges
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN
from slurmbed.model.site.sample import Shapes
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.probing import coverage
from slurmbed.sites.rehearse.probing.coverage import Coverage
from slurmbed.sites.rehearse.probing.model_cluster import ModelCluster

MOST_ROUNDS = 12


def run_further(
    first: ModelCluster, known: Coverage, budget: int, diagnosis: Diagnosis
) -> Coverage:
    """Run rounds of at most `budget` nodes after the `first`, and return all that is then known."""
    assert first.model
    layout, shapes = first.model.site.layout, Shapes(first.model.site)
    rounds: list[Collection[str]] = [first.model.nodes]
    while len(rounds) < MOST_ROUNDS:
        groups = coverage.wanted(layout, shapes, known, budget)
        if not (nodes := coverage.next_round(groups, budget, rounds)):
            break
        rounds.append(nodes)
        progress.phase(f"booting the model with {ranges.brief(sorted(nodes))}")
        with closing(first.with_nodes(sorted(nodes))) as cluster:
            if not cluster.boot():
                break
            known = cluster.perform(known)
        diagnosis.add(Change(MAIN, None, f"a further round runs {ranges.collect(nodes)}"))
    return known


def untried(model: ScaleModel, known: Coverage) -> Iterator[Finding | Change]:
    """Yield what all the rounds have left untried."""
    layout, shapes = model.site.layout, Shapes(model.site)
    yield from coverage.doubts(layout, shapes, known)
    if known.lacks_pair and any(group[1:] for group in coverage.wanted(layout, shapes, known, 2)):
        yield Change(MAIN, None, "no round had two nodes for one job", "steps on several nodes")
