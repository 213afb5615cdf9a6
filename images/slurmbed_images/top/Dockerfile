ARG BASE
FROM ${BASE}
COPY root /
# libfaketime would look for ~/.faketimerc in every program, and wait for ever where the homes hang.
RUN sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf && \
    LC_ALL=C sed -i 's|%s/\.faketimerc|/dev/null/none|' /usr/lib/slurmbed/libfaketimeMT.so.1 && \
    mkfifo -m 0600 /usr/lib/slurmbed/never && \
    mkdir -p /usr/local/bin && ln -s /usr/lib/slurmbed/as-user /usr/local/bin/ && \
    /usr/lib/slurmbed/bin/python3 -Im compileall -q --invalidation-mode unchecked-hash /usr/lib/slurmbed/python && \
    /usr/lib/slurmbed/bin/python3 -I /usr/lib/slurmbed/freeze.py && \
    /usr/lib/slurmbed/sweep index
CMD ["/usr/lib/slurmbed/bin/tini", "--", "/usr/lib/slurmbed/start-host"]
