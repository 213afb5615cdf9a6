"""What a replay takes of its engine's machine, and how many fit there at once."""

from collections.abc import Sequence

from slurmbed.engine.client import Engine
from slurmbed.live import provision
from slurmbed.model.plan import room
from slurmbed.sites.controller.container import supply_image
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.workload.records import Workload

# Bytes for the controller with its database, for a node, and for a job.
_CONTROLLER, _NODE, _JOB = 200_000_000, 20_000, 4_000
# Most are those of the slurmd that register at one time.
_THREADS = 500


def at_once(
    sides: Sequence[SiteUnderTest], workload: Workload, engine: Engine, builder: Engine
) -> int:
    """Return how many replays can run side by side, or raise if not even one fits."""
    cpus = int(engine.raw_info()["NCPU"])
    nodes, jobs = max(len(side.written.layout.nodes) for side in sides), len(workload.jobs)
    if nodes + jobs < room.WORTH_A_LOOK:
        return cpus
    free = provision.free_room(engine, supply_image(sides[0].spec, engine, builder))
    memory = _CONTROLLER + nodes * _NODE + jobs * _JOB
    room.demand(f"{nodes:,} nodes with {jobs:,} jobs", memory, _THREADS, free)
    fit = [free.memory // memory, *(left // _THREADS for left in free.threads.values())]
    return max(min(cpus, *fit), 1)
