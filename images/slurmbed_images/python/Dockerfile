ARG BASE PYTHON
FROM ${PYTHON} AS python
FROM ${BASE}
COPY --from=python /opt/python /opt/python
COPY prefer /usr/lib/slurmbed/prefer-python
RUN ["/usr/lib/slurmbed/bin/bash", "/usr/lib/slurmbed/prefer-python"]
