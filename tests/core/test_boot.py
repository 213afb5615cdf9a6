"""Boots that fail, and who removes a cluster."""

import secrets
import subprocess
import sys

import pytest

from slurmbed import BootError, Cluster, EngineError, SlurmbedError, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery, inventory
from slurmbed.engine.labels import ID, NAME
from slurmbed.live import provision
from slurmbed.live.deployment import Deployment


@pytest.fixture
def name():
    name = f"t{secrets.token_hex(4)}"
    yield name
    for entry in inventory.clusters(engine := discovery.connect()):
        if entry.name == name:
            inventory.remove(engine, entry.id)


def remains(name):
    engine, label = discovery.connect(), f"{NAME}={name}"
    return [*engine.containers(label), *engine.networks(label), *engine.volumes(label)]


def test_a_failed_boot_names_the_daemon_quotes_its_log_and_leaves_nothing(slurm, name):
    with pytest.raises(BootError, match=r"(?s)slurmctld on controller exited.*NoSuchKey"):
        Cluster(1, slurm=slurm, name=name, conf={"NoSuchKey": 1}).start()
    assert not remains(name)


def test_a_failed_boot_can_be_kept(slurm, name):
    files = {"plugstack.conf": "required /absent.so\n"}
    with pytest.raises(BootError, match=r"(?s)slurmd on n1 exited.*absent\.so.*was kept"):
        Cluster(1, slurm=slurm, name=name, files=files, keep=True).start()
    assert "absent.so" in Cluster.attach(name).logs("n1", "slurmd")


def test_a_name_is_taken_until_its_cluster_is_removed(slurm, name):
    with Cluster(1, slurm=slurm, name=name) as cluster:
        with pytest.raises(SpecError, match="exists"):
            Cluster(1, slurm=slurm, name=name).start()
        with Cluster.attach(name) as attached:
            assert attached.hosts == ["controller", "submit", "n1"]
        assert cluster.run("srun hostname").stdout == "n1\n"
    assert not remains(name)
    with pytest.raises(SlurmbedError, match="has been removed"):
        cluster.run("true")


def test_the_cluster_of_a_killed_process_is_removed(slurm, name):
    program = f"""
from slurmbed import Cluster
Cluster(1, slurm={slurm!r}, name={name!r}).start()
print(flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        assert process.stdout.readline()
        assert remains(name)
        process.kill()
    wait_for("the removal", lambda: NotYet(left) if (left := remains(name)) else None, 120)


def test_a_network_that_outlived_its_cluster_holds_no_name_and_is_reaped(name):
    engine = discovery.connect()
    provision.create_network(engine, {ID: name, NAME: name})
    assert name not in [entry.name for entry in inventory.reap(engine)]
    assert not remains(name)


def test_an_exhausted_address_pool_is_explained(slurm, name, monkeypatch):
    with Cluster(1, slurm=slurm) as first:
        monkeypatch.setenv(
            "SLURMBED_ADDRESS_POOL", Deployment.attach(first.name).containers.network.subnet
        )
        with pytest.raises(EngineError, match="has no free subnet"):
            Cluster(1, slurm=slurm, name=name).start()
    assert not remains(name)


def test_an_engine_that_does_not_answer_is_named(tmp_path):
    with pytest.raises(EngineError, match=r"absent\.sock does not answer"):
        Cluster(engine=f"unix://{tmp_path}/absent.sock").start()
