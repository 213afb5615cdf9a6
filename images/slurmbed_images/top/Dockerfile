ARG BASE
FROM ${BASE}
COPY root /
RUN sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf && \
    mkfifo -m 0600 /usr/lib/slurmbed/never && \
    ln -s /usr/lib/slurmbed/as-user /usr/local/bin/ && \
    python3 -m compileall -q --invalidation-mode unchecked-hash /usr/lib/slurmbed/python
CMD ["tini", "--", "/usr/lib/slurmbed/start-host"]
