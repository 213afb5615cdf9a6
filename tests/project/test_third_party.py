"""The examples in which unmodified tools from the package index run their jobs."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from slurmbed import Cluster
from slurmbed.live.deployment import Deployment

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.slow


def test_submitit_through_the_wrappers(slurm, tmp_path):
    work = shutil.copytree(EXAMPLES / "submitit", tmp_path / "work")
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv/bin/python"
    with Cluster(file=work / "slurmbed.toml", slurm=slurm) as cluster:
        subprocess.run(
            [
                python,
                "-m",
                "pip",
                "install",
                "-q",
                *Deployment.attach(cluster.name).plan.spec.image.pip,
            ],
            check=True,
        )
        env = {**os.environ, "PATH": f"{cluster.wrappers()}:{os.environ['PATH']}"}
        printed = subprocess.check_output([python, "sweep.py"], cwd=work, env=env, timeout=600)
        assert printed.decode().splitlines() == [
            "9592 primes, counted by 4 jobs on n1, n2",
            "one job with a task on n1 and n2",
        ]
        assert [len(job.wait("COMPLETED").tasks) for job in cluster.jobs()] == [4, 0]


def test_dask_jobqueue(slurm):
    with Cluster(file=EXAMPLES / "dask-jobqueue/slurmbed.toml", slurm=slurm) as cluster:
        done = cluster.run("python /project/squares.py", check=True, timeout=600)
        assert done.stdout == "the squares add up to 2646700, says a worker on each of n1 and n2\n"
        assert [job.wait().name for job in cluster.jobs()] == ["dask-worker"] * 2


def test_snakemake(slurm):
    with Cluster(file=EXAMPLES / "snakemake/slurmbed.toml", slurm=slurm) as cluster:
        command = "snakemake --snakefile /project/Snakefile --executor slurm --jobs 3"
        cluster.run(command, check=True, timeout=900)
        assert cluster.host("submit").read("total.txt") == f"{sum(range(300))}\n"
        assert [job.wait().state for job in cluster.jobs()] == ["COMPLETED"] * 4
