"""The cloud has no machine to give, and a job waits for a node that never boots."""

import pytest

REPORT = '#!/bin/sh\necho "$1" >/tmp/not-resumed\n'


@pytest.mark.slurm_cluster(
    nodes=1,
    features=["power"],
    files={"report": REPORT},
    conf={"ResumeTimeout": 3, "ResumeFailProgram": "/etc/slurm/report"},
)
def test_the_node_stays_down_until_it_is_resumed(slurm_cluster):
    c = slurm_cluster
    node = c.node("n1")
    with c.host("n1").fail_resume():
        job = c.sbatch("#!/bin/sh\nhostname")

        # After ResumeTimeout Slurm gives up on the node, and puts the job back in the queue.
        assert node.wait("DOWN+POWERED_DOWN").reason == "ResumeTimeout reached"
        assert job.wait("PENDING").restarts == 1
        told = c.run("until grep . /tmp/not-resumed; do sleep 0.1; done", on="controller")
        assert told.stdout == "n1\n"

    # The cloud has machines again, but Slurm does not ask for a node that is down.
    job.cancel()
    assert c.run("sinfo -h -o %t").stdout == "down~\n"
    node.resume()
    c.run("scontrol update NodeName=n1 State=POWER_UP", user="root")
    c.run("until sinfo -h -o %t | grep -x idle; do sleep 0.1; done", check=True)
    assert c.run("srun hostname").stdout == "n1\n"
