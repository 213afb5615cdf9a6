"""What a replay takes of its engine's machine, and how many fit there at once."""

from collections.abc import Sequence
from itertools import accumulate

from slurmbed.engine.client import Engine
from slurmbed.live import provision
from slurmbed.model.plan import room
from slurmbed.sites.controller.container import supply_image
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.workload.records import Workload

# Measured: bytes and threads of the controller with its database, of a slurmd, and of a job.
_CONTROLLER, _NODE, _JOB = (200_000_000, 100), (1_500_000, 12), (1_000_000, 7)


def at_once(
    sides: Sequence[SiteUnderTest], workload: Workload, engine: Engine, builder: Engine
) -> int:
    """Return how many replays can run side by side, or raise if not even one fits."""
    cpus = int(engine.raw_info()["NCPU"])
    nodes, jobs = max(len(side.written.layout.nodes) for side in sides), _busiest(workload)
    if nodes + jobs < room.WORTH_A_LOOK:
        return cpus
    free = provision.free_room(engine, supply_image(sides[0].spec, engine, builder))
    memory, threads = (_CONTROLLER[at] + nodes * _NODE[at] + jobs * _JOB[at] for at in (0, 1))
    room.demand(f"{nodes:,} nodes with {jobs:,} jobs at once", memory, threads, free)
    # The new side may run more jobs at once than were recorded.
    fit = [free.memory // memory, *(left // threads for left in free.threads.values())]
    return max(min(cpus, min(fit) * 2 // 3), 1)


def _busiest(workload: Workload) -> int:
    """Return the most jobs that ran at once, as far as the file tells."""
    changes = []
    for job in workload.jobs:
        if job.start is not None:
            changes += [(job.start, 1), (job.start + job.duration, -1)]
    return max(accumulate((change for _, change in sorted(changes)), initial=0))
