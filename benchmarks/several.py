"""What it costs to spread a cluster over two engines, which share this machine's processors."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import Row, duration, medians, ratio, timed
from slurmbed import Cluster

sys.path.append(str(Path(__file__).parents[1] / "tests/machines"))
from two_machines import form_swarm, machines, stock

NODES, FILES, MEGABYTES = 200, 500, 200


def two_engines(slurm: str, rounds: int) -> Iterator[Row]:
    with machines() as pair:
        form_swarm(*pair)
        stock(pair[0], slurm=slurm)
        yield Row(
            "Copying the images to an engine, once",
            duration(timed(lambda: stock(pair[1], slurm=slurm))),
        )
        yield from compare([each.url for each in pair], slurm, rounds)


def compare(urls: list[str], slurm: str, rounds: int) -> Iterator[Row]:
    def boot(engines: list[str]) -> float:
        with contextlib.ExitStack() as stack:
            cluster = Cluster(NODES, slurm=slurm, light=True, engines=engines)
            return timed(lambda: stack.enter_context(cluster))

    two, one = medians(rounds, lambda: boot(urls), lambda: boot(urls[:1]))
    yield ratio(f"{NODES} light nodes over two engines, all idle", two, one, "on one", 1.5)

    with Cluster(2, slurm=slurm, engines=urls) as cluster:
        for measure, line in {
            f"Writing {FILES} small files": f"for n in {{1..{FILES}}}; do echo >f$n; done",
            f"Writing {MEGABYTES} MB": f"dd if=/dev/zero of=large bs=1M count={MEGABYTES}",
        }.items():

            def write(folder: str, line: str = line) -> float:
                fresh = cluster.run(["mktemp", "-dp", folder], on="n2", check=True).stdout.strip()
                return timed(lambda: cluster.run(line, on="n2", cwd=fresh, check=True))

            far, near = medians(rounds, lambda: write("/home/user1"), lambda: write("/tmp"))
            measure += " to the home, from the second engine"
            yield Row(measure, duration(far), f"to `/tmp` {duration(near)}", f"{far / near:.2f} x")
