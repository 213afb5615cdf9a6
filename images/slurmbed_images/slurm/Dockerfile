ARG BASE
FROM ${BASE}
ARG STALE_MIRROR
COPY . /usr/lib/slurmbed/slurm
RUN ["/usr/lib/slurmbed/bin/bash", "/usr/lib/slurmbed/slurm/install"]
