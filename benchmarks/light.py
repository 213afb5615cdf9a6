"""What light nodes cost, from three to a thousand."""

import contextlib
import statistics
from collections import defaultdict
from collections.abc import Iterator

import floor
from boots import to_first_step
from live import SCRIPT, megabytes
from measure import Row, medians, ratio, timed
from slurmbed import Cluster
from slurmbed.base import parallel
from slurmbed.engine import discovery, inventory

FEW, MANY = 32, 1000


def small(slurm: str, rounds: int) -> Iterator[Row]:
    yield _against_floor(3, slurm, 3 * rounds, 1.0)
    yield _against_floor(FEW, slurm, rounds, 0.5)


def thousand(slurm: str, rounds: int) -> Iterator[Row]:
    samples = defaultdict(list)
    for _ in range(rounds):
        samples["floor"].append(floor.seconds(FEW + 2, slurm) / (FEW + 2) * (MANY + 2))
        with Cluster(FEW, slurm=slurm, light=True) as few:
            samples["few"].append(_step(few))
        for name, figure in _one_life(slurm):
            samples[name].append(figure)
    found = {name: statistics.median(own) for name, own in samples.items()}
    boot, size = found["boot"], found["memory"]
    yield ratio("1,000 light nodes, all idle", boot, found["floor"], "floor", 0.15)
    yield ratio("A step on 1,000: time per node", found["step"], found["few"], "at 32", 2)
    yield Row("Memory per idle node, of 1,000", f"{size:.2f} MB", "", "", "3.5 MB", size <= 3.5)
    yield ratio("`reset()` of 1,000, after that step", found["reset"], boot, "boot", 0.25)


def _one_life(slurm: str) -> Iterator[tuple[str, float]]:
    with contextlib.ExitStack() as stack:
        cluster = Cluster(MANY, slurm=slurm)
        yield "boot", timed(lambda: stack.enter_context(cluster))
        before = _containers(cluster)
        carriers = [name for name in before if name not in cluster.hosts]
        yield "memory", sum(parallel.each(lambda name: megabytes(cluster, name), carriers)) / MANY
        yield "step", _step(cluster)
        yield "reset", timed(cluster.reset)
        if _containers(cluster) != before:
            raise RuntimeError("the reset booted a new cluster")


def _containers(cluster: Cluster) -> dict[str, str]:
    engine = discovery.connect()
    found = inventory.hosts_of(engine, inventory.choose(engine, cluster.name).id)
    return {name: container.id for name, container in found.items()}


def _step(cluster: Cluster) -> float:
    count = len(cluster.nodes)
    cluster.run("true", check=True)
    return timed(lambda: cluster.run(f"srun -N{count} true", check=True, timeout=900)) / count


def _against_floor(nodes: int, slurm: str, rounds: int, limit: float) -> Row:
    ours, reference = medians(
        rounds,
        lambda: to_first_step(nodes, slurm, light=True, runtime=SCRIPT),
        lambda: floor.seconds(nodes + 2, slurm),
    )
    measure = f"{nodes} light nodes: `Cluster()` to first step done, under runtime.lua"
    return ratio(measure, ours, reference, "floor", limit)
