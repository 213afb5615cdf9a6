"""A file that others cannot read reaches its hosts, and no user of the cluster."""

import json

import pytest

from slurmbed import Cluster
from slurmbed.engine import discovery, inventory
from slurmbed_images.protocol import SHARED

FILES = {"db.cred": "hidden-mode\n", "/opt/open": "open-text\n\n", "/opt/binary": b"\0\xff"}


@pytest.fixture(scope="module")
def cluster(slurm):
    with Cluster(1, slurm=slurm, files=FILES, modes={"db.cred": 0o600}) as cluster:
        cluster.add_node("late")
        yield cluster


@pytest.mark.parametrize("host", ["controller", "submit", "n1", "late"])
def test_only_root_finds_a_private_file(cluster, host):
    seek = f"grep -rlsa -D skip 'hidden-mod[e]' /etc /run /tmp {SHARED} /proc/[0-9]*/environ"
    assert cluster.run(seek, on=host, user="user2").stdout == ""
    assert "/etc/slurm/db.cred" in cluster.run(seek, on=host, user="root").stdout.split()
    sizes = cluster.run("stat -c '%s %a' /opt/open /opt/binary", on=host).stdout
    assert sizes == "11 644\n2 644\n"


def test_the_engine_describes_no_container_with_a_file(cluster):
    engine = discovery.connect()
    found = engine.containers(f"{inventory.NAME}={cluster.name}")
    described = json.dumps([engine.api.inspect_container(each.id) for each in found])
    assert "slurmd" in described
    assert [text for text in ("hidden-mode", "open-text", "SlurmUser") if text in described] == []
