ARG BASE
FROM ${BASE}
ARG SUITE SLURM MIRROR STALE_MIRROR
COPY apt-install check-version install-slurm use-environment /usr/lib/slurmbed/
RUN sh /usr/lib/slurmbed/install-slurm
