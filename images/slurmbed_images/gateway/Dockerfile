ARG BASE
FROM ${BASE}
COPY . /usr/lib/slurmbed/gateway
CMD ["/usr/bin/tini", "--", "/usr/bin/python3", "-I", "/usr/lib/slurmbed/gateway/gateway.py"]
