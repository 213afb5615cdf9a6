"""However a run ends, its clusters go, and nobody else's do."""

import os
import signal

import pytest

from slurmbed import Cluster

HANGS = """
import os, threading, pytest

@pytest.mark.parametrize("each", range({count}))
def test_hangs(slurm_cluster, each):
    with open("hanging", "a") as file:
        print(os.getpid(), file=file)
    threading.Event().wait()
"""
BUSY = """
import os, pytest

@pytest.mark.parametrize("each", range(12))
def test_busy(slurm_cluster, each):
    with open("used", "a") as file:
        print(os.environ["PYTEST_XDIST_WORKER"], slurm_cluster.name, file=file)
    assert slurm_cluster.jobs() == []
    assert slurm_cluster.run("ls -A; sinfo -h -o %t", check=True).stdout == "idle\\n"
    assert slurm_cluster.run("srun tee litter", input="x", check=True).stdout == "x"
    slurm_cluster.sbatch("#!/bin/sh\\nsrun sleep 1000")
    if each % 3 == 0:
        slurm_cluster.node("n1").drain()
"""


@pytest.fixture(scope="module")
def bystanders(slurm):
    """A cluster that a live process owns, and one that is kept as by `slurmbed up`."""
    with Cluster(1, slurm=slurm) as owned, Cluster(1, slurm=slurm) as kept:
        kept.keep()
        try:
            yield owned, kept
        finally:
            kept.stop()


@pytest.mark.parametrize(
    "attempt", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, 20))]
)
def test_four_workers_each_have_one_cluster(project, attempt):
    project.pytester.makepyfile(BUSY)
    project.run("-n4").assert_outcomes(passed=12)
    workers, names = zip(*map(str.split, set(project.lines("used"))), strict=True)
    assert len(workers) == len(set(workers)) == len(set(names)) == 4
    assert not project.remains()


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_ctrl_c_leaves_nothing(project, workers):
    project.pytester.makepyfile(HANGS.format(count=workers or 1))
    with project.start(f"-n{workers}") as run:
        project.await_lines("hanging", workers or 1)
        os.killpg(run.pid, signal.SIGINT)
    assert run.returncode == pytest.ExitCode.INTERRUPTED
    project.await_no_remains()


def test_a_kill_of_the_process_group_leaves_only_what_others_own(project, bystanders):
    project.pytester.makepyfile(HANGS.format(count=1))
    with project.start() as run:
        project.await_lines("hanging", 1)
        assert project.remains()
        os.killpg(run.pid, signal.SIGKILL)
    project.await_no_remains()
    for cluster in bystanders:
        assert cluster.run("srun hostname").stdout == "n1\n"


@pytest.mark.parametrize("victim", ["worker", pytest.param("controller", marks=pytest.mark.slow)])
def test_a_kill_under_xdist_leaves_nothing(project, victim):
    project.pytester.makepyfile(HANGS.format(count=1))
    with project.start("-n1") as run:
        (worker,) = project.await_lines("hanging", 1)
        assert project.remains()
        os.kill(int(worker) if victim == "worker" else run.pid, signal.SIGKILL)
    project.await_no_remains()


def test_a_kill_in_the_middle_of_a_boot_leaves_nothing(project):
    project.pytester.makepyfile(HANGS.format(count=1))
    with project.start() as run:
        project.await_remains()
        run.kill()
    project.await_no_remains()
