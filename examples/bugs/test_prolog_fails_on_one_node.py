"""A job is stuck at "launch failed requeued held", and a node is drained."""

import pytest

PROLOG = """#!/bin/sh
test ! -e /tmp/scratch-is-unmounted
"""


@pytest.mark.slurm_cluster(files={"prolog.sh": PROLOG}, conf={"Prolog": "/etc/slurm/prolog.sh"})
def test_a_failed_prolog_drains_the_node_and_holds_the_job(slurm_cluster):
    c = slurm_cluster
    c.run("touch /tmp/scratch-is-unmounted", on="n2", check=True)
    job = c.sbatch("#!/bin/sh\nhostname", "-w", "n2")

    assert "Prolog error" in c.node("n2").wait("DRAINED").reason
    job.wait("PENDING")
    assert c.run(f"squeue -h -j {job.id} -o %Q").stdout == "0\n"  # No priority is a hold.
    assert job.restarts == 1

    # Mending the node is not enough: the node and the job each wait for the administrator.
    c.run("rm /tmp/scratch-is-unmounted", on="n2", check=True)
    c.node("n2").resume()
    c.run(f"scontrol update JobId={job.id} StartTime=now+1", user="root", check=True)
    job.release(user="root")
    assert job.wait().state == "COMPLETED"
    assert job.output == "n2\n"
