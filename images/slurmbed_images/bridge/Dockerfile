ARG BASE
FROM ${BASE}
COPY . /usr/src/slurmbed-bridge
RUN cd /usr/src/slurmbed-bridge && sh build.sh && sh lua.sh
