#!/bin/sh
# A rehearsal's job: one step, each of whose tasks says where it is and what it was given.
# They write to a file of their own, as the site or an option may send the job's output anywhere.
# shellcheck disable=SC2016
exec srun ${SLURM_HET_SIZE:+--het-group=0,1} sh -c 'echo "task host=$SLURMD_NODENAME" \
    "index=$SLURM_ARRAY_TASK_ID het=$SLURM_HET_SIZE gpus=$SLURM_STEP_GPUS" \
    "partition=$SLURM_JOB_PARTITION"' \
    >>~user1/.probe-"${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}"
