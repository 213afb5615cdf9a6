"""`slurmbed pytest` when nodes die under its workers, and when the workers are in a job's way."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from slurmbed import Cluster
from slurmbed.base.waiting import NotYet, wait_for

# The first test on each node stays there until it is let go.
SUITE = """
import pathlib, socket, time, pytest

@pytest.mark.parametrize("each", range(8))
def test_it(each):
    (pathlib.Path.home() / f"on-{socket.gethostname()}").touch()
    while not (pathlib.Path.home() / "go").exists():
        time.sleep(0.05)
"""


def run_with_fault(cluster, folder, arguments, busy, fault):
    """Bring about a fault while tests run on the `busy` nodes. Return the problems and output."""
    (folder / "test_it.py").write_text(SUITE)
    argv = [sys.executable, "-m", "slurmbed", "pytest", "--name", cluster.name, "--junitxml=j.xml"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*argv, *arguments], cwd=folder, text=True, **streams) as run:
        marks = ["ls", *(f"on-{node}" for node in busy)]
        wait_for("tests", lambda: NotYet("") if cluster.run(marks).returncode else None, 300)
        fault()
        cluster.run("touch go", check=True)
        output = run.communicate()[0]
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, output
    assert "INTERNALERROR" not in output and "Traceback" not in output, output
    cases = list(ElementTree.parse(folder / "j.xml").iter("testcase"))
    assert len(cases) == 8, output
    return [each.text for case in cases for each in case if each.tag in ("error", "failure")]


def test_the_other_tests_move_to_another_node_when_one_reboots(slurm, tmp_path):
    with Cluster(2, slurm=slurm) as cluster:
        problems = run_with_fault(
            cluster, tmp_path, ["-n2"], ["n1", "n2"], cluster.host("n2").reboot
        )
    assert len(problems) == 1 and "crashed while running" in problems[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "features", "workers", "lost"),
    [("kill", [], 1, 1), ("pause", [], 4, 2), ("kill", ["cgroups"], 2, 1)],
)
def test_only_the_tests_on_a_silent_node_fail(slurm, tmp_path, fault, features, workers, lost):
    with Cluster(2, slurm=slurm, features=features) as cluster:
        busy, silence = cluster.nodes[:workers], getattr(cluster.host("n1"), fault)
        problems = run_with_fault(cluster, tmp_path, [f"-n{workers}"], busy, silence)
    assert len(problems) == lost
    assert all("n1 gave no answer" in problem for problem in problems)


@pytest.mark.slow
def test_with_no_node_left_the_other_tests_are_reported(slurm, tmp_path):
    with Cluster(1, slurm=slurm) as cluster:
        first, *others = run_with_fault(cluster, tmp_path, [], ["n1"], cluster.host("n1").kill)
    assert "n1 gave no answer" in first
    assert others == ["not run, as every worker was lost and no node is left"] * 7


@pytest.mark.slow
def test_in_a_cgroup_a_job_that_needs_the_workers_node_is_cancelled(cli, slurm, tmp_path):
    suite = """
import os
def test_whole_node(): assert os.system("srun --exclusive true") == 0
def test_part(): assert os.system("srun true") == 0
"""
    (tmp_path / "test_it.py").write_text(suite)
    done = cli("pytest", "--slurm", slurm, "--nodes=1", "--with=cgroups", cwd=tmp_path)
    assert "FAILED test_it.py::test_whole_node" in done.stdout
    assert "1 failed, 1 passed" in done.stdout
    assert "run that test with -n 0" in done.stderr
