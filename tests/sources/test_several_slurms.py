"""An image that holds more than one Slurm."""

import bases
import pytest

from slurmbed import Cluster, EngineError

OTHER = r"""
RUN mkdir -p /opt/old/sbin && rm -r /usr/lib/slurmbed && \
    echo 'int puts(const char *); int main() { puts("slurm 23.11.1"); }' | \
    gcc -xc -o /opt/old/sbin/slurmctld -
ENV PATH=/opt/old/sbin:$PATH
"""


@pytest.mark.slow
def test_a_release_chooses_before_the_path_does():
    image = {"base": bases.made(bases.with_slurm(), OTHER)}
    with Cluster(1, slurm="24.11", image=image) as cluster:
        assert cluster.run("srun -V", check=True).stdout.split()[1].startswith("24.11.")
    with pytest.raises(EngineError, match="the Slurm of /opt/old/sbin/slurmctld has no slurmd"):
        Cluster(1, image=image).start()
