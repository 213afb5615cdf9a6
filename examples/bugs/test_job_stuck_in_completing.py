"""The file server hangs, and a cancelled job stays in the queue as COMPLETING."""

import pytest

SCRIPT = "#!/bin/sh\necho started\nwhile :; do ls $HOME; sleep 0.1; done"


@pytest.mark.slurm_cluster(nodes=1, conf={"UnkillableStepTimeout": 3, "KillWait": 1})
def test_a_task_that_waits_for_a_file_cannot_be_killed(slurm_cluster):
    c = slurm_cluster
    job = c.sbatch(SCRIPT).wait("RUNNING")
    c.run(f"until grep -qs started slurm-{job.id}.out; do sleep 0.1; done")

    with c.host("n1").hang_files():
        job.cancel()
        assert c.run("squeue -h -o %T").stdout == "COMPLETING\n"
        # SIGKILL does nothing. After UnkillableStepTimeout Slurm takes the node out of service.
        assert c.node("n1").wait("DRAIN").reason.startswith("Kill task failed")
        assert "STEPD TERMINATED" in c.logs("n1", "slurmd")

    # With the server back the task ends, but the node stays drained.
    assert job.wait().state == "CANCELLED"
    c.node("n1").resume()
    assert c.run("srun hostname").stdout == "n1\n"
