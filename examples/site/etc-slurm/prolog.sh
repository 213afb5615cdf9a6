#!/bin/sh
# Give each job a scratch folder.
exec install -d -o "$SLURM_JOB_UID" -m 0700 "/var/tmp/job.$SLURM_JOB_ID"
