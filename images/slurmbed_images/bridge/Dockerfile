ARG BASE
FROM ${BASE}
COPY . /usr/src/slurmbed-bridge
RUN cd /usr/src/slurmbed-bridge && sh build.sh && if [ -f lua.sh ]; then sh lua.sh; fi
