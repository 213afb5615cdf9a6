"""An image that holds more than one Slurm."""

import json

import bases
import pytest

from slurmbed import EngineError
from slurmbed.engine import discovery, images
from slurmbed_images import layers
from slurmbed_images.protocol import FACTS

OTHER = r"""
RUN mkdir -p /opt/old/sbin && rm -r /usr/lib/slurmbed && \
    echo 'int puts(const char *); int main() { puts("slurm 23.11.1"); }' | \
    gcc -xc -o /opt/old/sbin/slurmctld -
ENV PATH=/opt/old/sbin:$PATH
"""


@pytest.mark.slow
def test_a_release_chooses_before_the_path_does():
    engine = discovery.connect()
    image, env = images.obtain(engine, bases.made(bases.with_slurm(), OTHER))
    chosen = images.ensure(engine, layers.adopted(image, env, release="24.11"))
    facts = json.loads(images.read(engine, chosen, FACTS)[1])
    assert facts["version"].startswith("24.11.") and "bridge" not in facts["lacks"]
    with pytest.raises(EngineError, match="the Slurm of /opt/old/sbin/slurmctld has no slurmd"):
        images.ensure(engine, layers.adopted(image, env))
