ARG BASE
FROM ${BASE}
COPY root /
RUN mkfifo -m 0666 /usr/lib/slurmbed/never && \
    python3 -m compileall -q --invalidation-mode unchecked-hash /usr/lib/slurmbed/python
CMD ["tini", "--", "/usr/lib/slurmbed/start-host"]
