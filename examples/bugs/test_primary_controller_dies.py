"""The primary controller dies with jobs running and queued."""

import pytest

STATE = "/var/lib/slurmbed/state/job_state"


@pytest.mark.slurm_cluster(nodes=1, features=["ha"])
def test_the_backup_takes_over_and_no_job_is_lost(slurm_cluster):
    c = slurm_cluster
    running = c.sbatch("#!/bin/sh\nuntil [ -e go ]; do sleep 0.1; done", "--exclusive")
    running.wait("RUNNING")
    queued = c.sbatch("#!/bin/sh\nsrun hostname", "--job-name=last-one-in")
    # slurmctld saves its jobs every few seconds. One that is younger than that dies with it.
    c.run(f"until grep -qs last-one-in {STATE}; do sleep 0.1; done", on="backup", user="root")

    with c.host("controller").kill():
        # Commands hang until SlurmctldTimeout has passed, and then the backup answers.
        c.run("until squeue; do sleep 1; done", timeout=180)
        assert "taking over" in c.logs("backup", "slurmctld")
        assert (running.state, queued.state) == ("RUNNING", "PENDING")

        c.run("touch go")
        assert running.wait().state == queued.wait().state == "COMPLETED"
        assert running.restarts == 0

    # The primary takes control back, and knows what happened while it was away.
    assert "(primary) at controller is UP" in c.run("scontrol ping").stdout
    assert "JobState=COMPLETED" in c.run(f"scontrol show job {queued.id}").stdout
