ARG BASE
FROM ${BASE}
ARG SLURM STALE_MIRROR
COPY . /usr/src/slurmbed-debs
RUN bash /usr/src/slurmbed-debs/install-debs && rm -r /usr/src/slurmbed-debs
