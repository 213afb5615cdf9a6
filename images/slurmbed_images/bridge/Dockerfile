ARG BASE
FROM ${BASE}
ARG NEEDED
COPY . /usr/src/slurmbed
RUN cd /usr/src/slurmbed/bridge && bash ../preload/compile /usr/lib/slurmbed && \
    bash compile /usr/lib/slurmbed && /usr/lib/slurmbed/bin/python3 -I finish.py
