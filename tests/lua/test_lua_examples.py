from pathlib import Path

import pytest

from slurmbed import Cluster
from slurmbed.check import Script

EXAMPLES = Path(__file__).parents[2] / "examples/runtimes"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.lua")), ids=lambda path: path.name)
def test_an_example_passes_the_checker(path):
    report = Script(path).check()
    assert report.ok and report.calls, str(report)


@pytest.fixture(scope="module")
def cluster(slurm):
    with Cluster(2, slurm=slurm, runtime=EXAMPLES / "site_policy.lua") as booted:
        yield booted


def test_site_policy(cluster):
    cluster.publish(EXAMPLES / "site_policy.lua")
    earlier = len(cluster.jobs())
    run = cluster.run
    run("mkdir /home/policy; echo user2 >/home/policy/barred", user="root", check=True)
    assert run("srun -w n2 hostname").stdout == "n2\n"
    barred = run("sbatch --wrap true", user="user2")
    assert barred.returncode and "user2 may not submit jobs" in barred.stderr

    run("mv /var/tmp /var/gone", on="n2", user="root", check=True)
    refused = run("srun -w n2 hostname")
    assert refused.returncode and not refused.stdout
    assert "/var/tmp is missing" in cluster.logs("n2")

    run("echo 'Back at 14:00' >/home/policy/closed", user="root", check=True)
    closed = run("srun hostname")
    assert closed.returncode and "submissions are closed: Back at 14:00" in closed.stderr
    assert run("srun -w n1 hostname", user="root").stdout == "n1\n"
    assert len(cluster.jobs()) == earlier + 3


def test_wrapper(cluster):
    cluster.publish(EXAMPLES / "wrapper.lua")
    usual = int(cluster.run("srun nice", check=True).stdout)
    job = cluster.sbatch('#!/bin/sh\nnice; echo "$USER $SLURM_JOB_ID"; srun hostname; exit 4')
    assert job.wait().output == f"{min(usual + 10, 19)}\nuser1 {job.id}\nn1\n"
    assert job.exit_code == 4
    runs = {call.id: call.result for call in cluster.calls() if call.hook == "run"}
    assert runs[f"{job.id}.batch"] is None
    assert runs[f"{job.id}.0"] is not None
