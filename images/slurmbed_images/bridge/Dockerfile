ARG BASE
FROM ${BASE}
ARG NEEDED
COPY . /usr/src/slurmbed-bridge
RUN cd /usr/src/slurmbed-bridge && bash compile /usr/lib/slurmbed && /usr/lib/slurmbed/bin/python3 -I finish.py
