"""The file server hangs, and a cancelled job stays in the queue as COMPLETING."""

import pytest

SCRIPT = """#!/bin/sh
#SBATCH --output=/dev/null
touch /tmp/started
until [ -e /tmp/go ]; do sleep 0.1; done
ls "$HOME"
"""
# With proctrack/linuxproc, Slurm loses sight of a process whose parent has ended.
# proctrack/pgid looks after 1, 3, 7 and 15 s, and at the first look past the timeout gives up
# without a word to the controller. So the timeout lies well between two of them.
CONF = {"ProctrackType": "proctrack/pgid", "UnkillableStepTimeout": 9, "KillWait": 1}


@pytest.mark.slurm_cluster(nodes=1, conf=CONF)
def test_a_process_that_waits_for_a_file_cannot_be_killed(slurm_cluster):
    c = slurm_cluster
    job = c.sbatch(SCRIPT).wait("RUNNING")
    c.run("until [ -e /tmp/started ]; do sleep 0.1; done", on="n1")

    with c.host("n1").hang_files():
        c.run("touch /tmp/go; until ps -C ls -o stat= | grep S; do sleep 0.1; done", on="n1")
        job.cancel()
        assert c.run("squeue -h -o %T").stdout == "COMPLETING\n"
        # SIGKILL does nothing. After UnkillableStepTimeout Slurm takes the node out of service.
        assert c.node("n1").wait("DRAIN").reason.startswith("Kill task failed")
        assert "STEPD TERMINATED" in c.logs("n1", "slurmd")

    # With the server back the process ends, but the node stays drained.
    assert job.wait().state == "CANCELLED"
    c.node("n1").resume()
    assert c.run("srun hostname").stdout == "n1\n"
