ARG BASE
FROM ${BASE}
COPY root /
RUN sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf && \
    mkfifo -m 0600 /usr/lib/slurmbed/never && \
    mkdir -p /usr/local/bin && ln -s /usr/lib/slurmbed/as-user /usr/local/bin/ && \
    /usr/lib/slurmbed/bin/python3 -Im compileall -q --invalidation-mode unchecked-hash /usr/lib/slurmbed/python && \
    /usr/lib/slurmbed/sweep index
CMD ["/usr/lib/slurmbed/bin/tini", "--", "/usr/lib/slurmbed/start-host"]
