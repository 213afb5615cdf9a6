"""How long a cluster takes to come up."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import floor
from measure import Row, duration, medians, ratio, timed
from slurmbed import Cluster, SlurmbedError
from slurmbed.engine import discovery, images
from slurmbed_images import layers


def to_first_step(nodes: int, slurm: str, **options: Any) -> float:
    began = time.perf_counter()
    with Cluster(nodes, slurm=slurm, **options) as cluster:
        cluster.run(f"srun -N{nodes} true", check=True, timeout=300)
        return time.perf_counter() - began


def small(slurm: str, rounds: int) -> Iterator[Row]:
    yield _against_floor(3, slurm, 3 * rounds, 1.5)


def medium(slurm: str, rounds: int) -> Iterator[Row]:
    yield _against_floor(32, slurm, rounds, 1.3)


def large(slurm: str, rounds: int) -> Iterator[Row]:
    tens, hundreds = [], []
    for _ in range(rounds):
        tens.append(to_first_step(10, slurm) / 10)
        try:
            hundreds.append(to_first_step(100, slurm) / 100)
        except SlurmbedError as error:
            print(error, file=sys.stderr)
    passed = f"{len(hundreds)} of {rounds}"
    yield Row("100 nodes: boot, then `srun -N100`", passed, "", "", "all", len(hundreds) == rounds)
    if hundreds:
        at_100, at_10 = statistics.median(hundreds), statistics.median(tens)
        yield ratio("100 nodes: time per node", at_100, at_10, "at 10 nodes", 1.2)


def command_line(slurm: str, rounds: int) -> Iterator[Row]:
    argv = [sys.executable, "-m", "slurmbed", "run", "--slurm", slurm, "--", "true"]

    def process() -> None:
        subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True)

    def api() -> None:
        with Cluster(slurm=slurm) as cluster:
            cluster.run("true", check=True)

    ours, reference = medians(3 * rounds, lambda: timed(process), lambda: timed(api))
    yield Row(
        "`slurmbed run -- true`, whole process",
        duration(ours),
        f"API {duration(reference)}",
        f"{ours - reference:+.2f} s",
        "+0.5 s",
        ours - reference <= 0.5,
    )


def accounting(slurm: str, rounds: int) -> Iterator[Row]:
    to_first_step(3, slurm, features=["accounting"])
    ours, plain = medians(
        rounds,
        lambda: to_first_step(3, slurm, features=["accounting"]),
        lambda: to_first_step(3, slurm),
    )
    reference = f"without {duration(plain)}"
    yield Row("3 nodes with accounting", duration(ours), reference, f"{ours / plain:.2f} x")


def cgroups(slurm: str, rounds: int) -> Iterator[Row]:
    ours, plain = medians(
        3 * rounds,
        lambda: to_first_step(3, slurm, features=["cgroups"]),
        lambda: to_first_step(3, slurm),
    )
    yield ratio("3 nodes with cgroups", ours, plain, "without", 1.2)


def from_a_base(slurm: str, rounds: int) -> Iterator[Row]:
    """The base is the built-in image's own Debian and Slurm, without what slurmbed put there."""
    dockerfile = b"ARG BASE\nFROM ${BASE}\nRUN rm -r /usr/lib/slurmbed"
    chain = [layers.built_in(slurm)[0], layers.Layer("fixture", {"Dockerfile": dockerfile})]
    to_first_step(3, base := images.ensure(discovery.connect(), chain))
    ours, built_in = medians(
        3 * rounds, lambda: to_first_step(3, base), lambda: to_first_step(3, slurm)
    )
    yield ratio("3 nodes from a cached `image.base`", ours, built_in, "built in", 1.1)


def _against_floor(nodes: int, slurm: str, rounds: int, limit: float) -> Row:
    ours, reference = medians(
        rounds, lambda: to_first_step(nodes, slurm), lambda: floor.seconds(nodes + 2, slurm)
    )
    return ratio(f"{nodes} nodes: `Cluster()` to first step done", ours, reference, "floor", limit)
