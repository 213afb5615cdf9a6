ARG BASE
FROM ${BASE}
ARG PACKAGES STALE_MIRROR
# A host looks no name up in DNS, but a build has to find the mirror.
RUN sed -i.kept 's/^hosts:.*/& dns/' /etc/nsswitch.conf \
    && /usr/lib/slurmbed/apt-install ${PACKAGES} \
    && mv /etc/nsswitch.conf.kept /etc/nsswitch.conf
