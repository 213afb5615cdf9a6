"""A job asks for SIGUSR1 so that it can checkpoint, and is preempted without getting it."""

import re

import pytest

SCRIPT = """#!/bin/sh
#SBATCH --partition=low --exclusive --signal=USR1@60
srun bash -c '
    trap "echo SIGUSR1: checkpointed; exit" USR1
    trap "echo SIGTERM: work lost; exit" TERM
    touch "listening.$SLURM_JOB_ID"
    while :; do sleep 1 & wait; done'
"""


def output_when_preempted(c):
    victim = c.sbatch(SCRIPT)
    c.run(f"until [ -e listening.{victim.id} ]; do sleep 0.1; done")
    c.run("srun --partition=high true", check=True)
    victim.wait()
    assert re.search(r"PreemptTime=\d", c.run(f"scontrol show job {victim.id}").stdout)
    return victim.output


@pytest.mark.slurm_cluster(
    nodes=1,
    partitions=[
        {"name": "low", "conf": {"PriorityTier": 1, "GraceTime": 60}},
        {"name": "high", "conf": {"PriorityTier": 2}},
    ],
    conf={"PreemptType": "preempt/partition_prio", "PreemptMode": "CANCEL"},
)
def test_the_signal_of_a_job_is_for_its_time_limit_unless_slurm_is_told(slurm_cluster):
    c = slurm_cluster
    output = output_when_preempted(c)
    assert "SIGTERM: work lost" in output
    assert "SIGUSR1" not in output

    # PreemptParameters=send_user_signal is the newer spelling.
    c.publish(conf={"SlurmctldParameters": "preempt_send_user_signal"})
    output = output_when_preempted(c)
    assert "SIGUSR1: checkpointed" in output
    assert "SIGTERM" not in output
