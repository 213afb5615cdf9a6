"""A workflow retries with more memory, but only if the job's state says that memory ran out."""

import pytest

WORK = "python3 -c 'bytearray(300 << 20)'"


@pytest.mark.slurm_cluster(nodes=1, features=["cgroups"])
def test_doubling_the_memory_gets_the_job_through(slurm_cluster):
    states = {}
    for megabytes in (100, 200, 400, 800):
        job = slurm_cluster.sbatch(f"#!/bin/sh\n{WORK}", f"--mem={megabytes}").wait()
        states[megabytes] = job.state
        if job.state != "OUT_OF_MEMORY":
            break
    assert states == {100: "OUT_OF_MEMORY", 200: "OUT_OF_MEMORY", 400: "COMPLETED"}


@pytest.mark.slurm_cluster(nodes=1, features=["cgroups"])
def test_a_script_that_goes_on_hides_the_kill_of_its_step(slurm_cluster):
    job = slurm_cluster.sbatch(f"#!/bin/sh\nsrun {WORK}\necho done", "--mem=100").wait()
    assert "Out Of Memory" in job.output
    assert job.state == "COMPLETED"
