"""Images that stand for a user's own. Each is named by its content, and so built once."""

from slurmbed.engine import discovery, images
from slurmbed_images import layers
from slurmbed_images.layers import Layer, own_files

# Debian's Slurm, with nothing else that slurmbed uses, and with settings that would upset it.
STRIP = r"""
RUN sed -i 's/^slurm:x:64030:64030/slurm:x:451:451/; /^sshd:/d; /^munge:/d' /etc/passwd && \
    useradd -u 1001 ubuntu && useradd -u 2000 user1 && usermod -L root && \
    echo ClusterName=production >/etc/slurm/slurm.conf && \
    rm -rf /usr/lib/slurmbed /usr/lib/python3* /usr/lib/gcc /usr/libexec/gcc /usr/lib/openssh \
        /usr/lib/apt /usr/lib/*/faketime /usr/lib/*/lua /usr/share/lua /etc/munge && \
    cd /usr/bin && rm -f apt* dpkg* python3* gcc* *-gcc* cc ssh* *munge* patchelf tini* ip \
        setpriv rsync ps pgrep pkill flock awk mawk bash mount crun sudo ../sbin/sshd \
        ../sbin/munged ../sbin/nft ../sbin/ip
ENV SLURM_CONF=/etc/production.conf SITE="a \"b\" \$c" PATH=/opt/site/bin:$PATH
VOLUME /etc/slurm
USER nobody
ENTRYPOINT ["/bin/false"]
"""


def made(below, lines, **files):
    """Return the name of an image: the layers `below`, and then these lines of a Dockerfile."""
    dockerfile = f"ARG BASE\nFROM ${{BASE}}\nARG STALE_MIRROR\n{lines}".encode()
    chain = [*below, Layer("fixture", {"Dockerfile": dockerfile, **files})]
    return images.ensure(discovery.connect(), chain)


def with_slurm(release="24.11"):
    return layers.built_in(release)[:1]


def debian(suite, *packages):
    """Return the layers of a plain Debian, with no Slurm."""
    dockerfile = b"ARG BASE\nFROM ${BASE}\nARG STALE_MIRROR\nCOPY apt-install /\n"
    if packages:
        dockerfile += f"RUN /apt-install {' '.join(packages)}".encode()
    files = {"Dockerfile": dockerfile, "apt-install": own_files("base")["apt-install"]}
    return [Layer("fixture", files, {"SUITE": suite, "MIRROR": ""})]


def stripped():
    return made(with_slurm(), STRIP)
