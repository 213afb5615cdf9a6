"""A het job ends although its script's node is healthy: another component lost its own."""

# The first run never ends by itself; a second one does its work.
SCRIPT = """#!/bin/sh
#SBATCH --nodelist=n1 {option}
#SBATCH hetjob
#SBATCH --nodelist=n2 {option}
[ -n "$SLURM_RESTART_COUNT" ] || sleep infinity
srun hostname : hostname
"""


def test_all_components_share_the_fate_of_one(slurm_cluster):
    c = slurm_cluster
    fragile = c.sbatch(SCRIPT.format(option="--no-requeue")).wait("RUNNING")
    sturdy = c.sbatch(SCRIPT.format(option="--requeue")).wait("RUNNING")

    with c.host("n2").kill():
        # As a health check would, so that nobody waits for SlurmdTimeout.
        c.run("scontrol update NodeName=n2 State=DOWN Reason=dead", user="root", check=True)
        fragile.wait()
        assert [part.state for part in fragile.components] == ["NODE_FAIL", "NODE_FAIL"]
        assert "DOWN" not in c.node("n1").state

    # With --requeue, all components start again together.
    c.node("n2").wait("IDLE")
    c.run(f"scontrol update JobId={sturdy.id} StartTime=now", user="root")
    assert sturdy.wait().state == "COMPLETED"
    assert [part.restarts for part in sturdy.components] == [1, 1]
    assert {"n1", "n2"} <= set(sturdy.output.splitlines())
