#!/bin/sh
# A rehearsal's job with one task on each of many nodes. No task ends before all have begun: a
# slurmstepd that starts late would wait a minute for the reports of those that are gone.
begun=~user1/.roll-call-$SLURM_JOB_ID
mkdir "$begun" || exit
# shellcheck disable=SC2016
srun sh -c 'echo "task host=$SLURMD_NODENAME"
    : >"$0/$SLURM_PROCID"
    while set -- "$0"/*; [ $# -lt "$SLURM_NTASKS" ]; do
        sleep $((1 + SLURM_NTASKS / 200))
    done' "$begun" >~user1/.probe-"$SLURM_JOB_ID"
