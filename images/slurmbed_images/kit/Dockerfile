ARG BASE
FROM ${BASE}
COPY . /usr/src/slurmbed-kit
RUN python3 /usr/src/slurmbed-kit/gather.py
