ARG BASE
FROM ${BASE}
COPY authorities.crt /etc/apt/slurmbed-authorities.crt
RUN echo 'Acquire::https::CAInfo "/etc/apt/slurmbed-authorities.crt";' >/etc/apt/apt.conf.d/slurmbed-trust
