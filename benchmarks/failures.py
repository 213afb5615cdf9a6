"""How soon slurmctld notices a dead node."""

import random
import time
from collections.abc import Iterator

from measure import Row, Timer, medians, ratio, timed
from slurmbed import Cluster

# SlurmdTimeout is then 24 s, the least that is safe at Slurm's own MessageTimeout.
PINGS_ALONE = {"AcctGatherNodeFreq": 0}
LINUX_ARP = "base_reachable 30000 delay_probe 5000 retrans 1000"
LONGEST_PING_CYCLE = 16


def dead_node(slurm: str, rounds: int) -> Iterator[Row]:
    with Cluster(slurm=slurm) as tuned, Cluster(slurm=slurm, conf=PINGS_ALONE) as plain:
        untune = f"/usr/lib/slurmbed/bin/ip ntable change name arp_cache dev eth0 {LINUX_ARP}"
        plain.run(untune, on="controller", user="root", check=True)
        ours, reference = medians(rounds, _death_timer(tuned), _death_timer(plain))
    yield ratio("A killed node of 3 is DOWN", ours, reference, "pings alone", 0.35)


def _death_timer(cluster: Cluster) -> Timer:
    chance = random.Random(0)

    def timer() -> float:
        cluster.run("srun -N3 true", check=True)
        # A death comes at any point between two pings.
        time.sleep(chance.uniform(0, LONGEST_PING_CYCLE))
        with cluster.host("n2").kill():
            seconds = timed(lambda: cluster.node("n2").wait("DOWN", timeout=180))
        cluster.node("n2").wait("IDLE")
        return seconds

    return timer
