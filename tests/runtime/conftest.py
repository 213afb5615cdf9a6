import pytest
from runtime_case import EXAMPLES, FILES, Case

from slurmbed import Cluster


@pytest.fixture(scope="session")
def runtime_cluster(slurm):
    """runtime/lua by default, some Python runtimes, and every client turned on."""
    with Cluster(
        slurm=slurm,
        runtime=FILES / "scripted.lua",
        plugins=[FILES / "scripted.py", FILES / "paint.py", EXAMPLES / "scratch.py"],
        features=["rest"],
        conf={"ScronParameters": "enable", "SchedulerParameters": "sched_min_interval=0"},
        files={name: FILES / name for name in ("oci.conf", "scrun.lua")},
    ) as cluster:
        yield cluster


@pytest.fixture
def case(runtime_cluster):
    case = Case(runtime_cluster)
    yield case
    case.end()
