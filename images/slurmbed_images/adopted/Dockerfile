ARG BASE KIT
FROM ${KIT} AS kit
FROM ${BASE} AS base
# Only the base's files: its user, entry point, volumes and health check would upset a host.
FROM scratch
COPY --from=base / /
COPY --from=kit /kit /usr/lib/slurmbed
COPY --from=kit /usr/lib/slurmbed/conda /usr/lib/slurmbed/conda
COPY . /usr/lib/slurmbed/adopted
RUN ["/usr/lib/slurmbed/bin/bash", "/usr/lib/slurmbed/adopted/check-libc"]
