ARG BASE
FROM ${BASE}
COPY root /
RUN python3 -m compileall -q --invalidation-mode unchecked-hash /usr/lib/slurmbed/python
CMD ["tini", "--", "/usr/lib/slurmbed/start-host"]
