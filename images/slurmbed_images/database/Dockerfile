ARG BASE
FROM ${BASE}
COPY make-database.sh /usr/src/
RUN sh /usr/src/make-database.sh
