"""The primary controller dies with jobs running and queued."""

import pytest

STATE = "/var/lib/slurmbed/state/job_state"


# Every command tries the dead primary first, for TCPTimeout.
@pytest.mark.slurm_cluster(nodes=1, features=["ha"], conf={"TCPTimeout": 1})
def test_the_backup_takes_over_and_no_job_is_lost(slurm_cluster):
    c = slurm_cluster
    running = c.sbatch("#!/bin/sh\nuntil [ -e go ]; do sleep 0.1; done", "--exclusive")
    running.wait("RUNNING")
    queued = c.sbatch("#!/bin/sh\nsrun hostname", "--job-name=last-one-in")
    # slurmctld saves its jobs every few seconds. One that is younger than that dies with it.
    c.run(f"until grep -qs last-one-in {STATE}; do sleep 0.1; done", on="backup", user="root")

    outage = c.host("controller").kill()
    # Commands hang until SlurmctldTimeout has passed, and then the backup answers.
    queue = c.run("until squeue -h -S i -o %T; do sleep 1; done", timeout=180)
    assert queue.stdout.split() == ["RUNNING", "PENDING"]
    assert "taking over" in c.logs("backup", "slurmctld")

    c.run("touch go")
    assert queued.wait().state == "COMPLETED"

    # The primary asks for control back, and knows what happened while it was away.
    outage.undo()
    assert "REQUEST_CONTROL" in c.logs("backup", "slurmctld")
    assert "JobState=COMPLETED" in c.run(f"scontrol show job {running.id}").stdout
    assert running.restarts == 0
