#!/bin/sh
# A job that lasts through an upgrade: one step runs until it is told to end, and a new one follows.
set -e
name=~user1/upgrade.$SLURM_JOB_ID
srun sh -c 'touch "$0.began"; until [ -e "$0.end" ]; do sleep 0.2; done' "$name"
srun true
