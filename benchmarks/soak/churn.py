"""churn.py ROUNDS WIDTH: boot some clusters, then remove them at once, as the pytest pool does."""

import sys

from slurmbed import Cluster
from slurmbed.base import parallel


def boot(_: int) -> Cluster:
    cluster = Cluster(1).start()
    # Any change starts the sidecar, which is on no network of the cluster's.
    cluster.heal()
    return cluster


rounds, width = map(int, sys.argv[1:])
for _ in range(rounds):
    print(len(parallel.each(Cluster.stop, parallel.each(boot, range(width)))), flush=True)
