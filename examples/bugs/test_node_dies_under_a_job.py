"""A node dies, and takes one job with it while another carries on elsewhere."""

# The first run never ends by itself; a second one ends at once.
SCRIPT = """#!/bin/sh
echo "ran on $(hostname)"
[ -n "$SLURM_RESTART_COUNT" ] || sleep infinity
"""


def test_only_a_job_that_may_be_requeued_survives_its_node(slurm_cluster):
    c = slurm_cluster
    fragile = c.sbatch(SCRIPT, "--no-requeue").wait("RUNNING")
    sturdy = c.sbatch(SCRIPT, "--requeue").wait("RUNNING")
    assert fragile.nodes == sturdy.nodes == ["n1"]

    with c.host("n1").kill():
        # Nothing tells slurmctld. It finds out after SlurmdTimeout.
        assert fragile.wait(timeout=180).state == "NODE_FAIL"
        assert c.node("n1").reason == "Not responding"
        assert sturdy.restarts == 1

        # A requeued job sits out the life of its old credential, unless it is told not to.
        c.run(f"scontrol update JobId={sturdy.id} StartTime=now", user="root")
        assert sturdy.wait().state == "COMPLETED"
        assert "ran on n2" in sturdy.output

    assert c.run("srun -w n1 hostname").stdout == "n1\n"
