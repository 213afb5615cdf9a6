import pytest
from runtime_case import EXAMPLES, FILES, Case

from slurmbed import Cluster
from slurmbed.model.release import Release


@pytest.fixture(scope="session")
def runtime_cluster(slurm, build):
    """runtime/lua by default, some Python runtimes, and every client turned on."""
    with Cluster(
        slurm=slurm,
        runtime=FILES / "scripted.lua",
        plugins=[FILES / "scripted.py", FILES / "paint.py", EXAMPLES / "scratch.py"],
        features=["rest"] * build.has("rest"),
        conf={"ScronParameters": "enable", "SchedulerParameters": "sched_min_interval=0"},
        files={name: FILES / name for name in ("oci.conf", "scrun.lua")},
    ) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def since(build):
    """Say whether the Slurm under test is at least that release."""
    return lambda version: build.release >= Release.parse(version)


@pytest.fixture(scope="session")
def only_since(build, since):
    """Skip a test of something that the Slurm under test is too old to have."""

    def check(version, what):
        if not since(version):
            pytest.skip(f"Slurm {build} has no {what}")

    return check


@pytest.fixture
def case(runtime_cluster):
    case = Case(runtime_cluster)
    yield case
    case.end()
