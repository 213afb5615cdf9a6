"""A reset that boots anew takes its turn, and leaves the cluster to whoever owned it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from slurmbed import Cluster
from slurmbed.actions.reset import reset
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery, inventory
from slurmbed.live import sidecar
from slurmbed.live.deployment import Deployment

RESET = "import sys, slurmbed; slurmbed.Cluster.attach(sys.argv[1]).reset()"
# It dies when the old hosts have gone, and there are no new ones yet.
HALF_RESET = f"import os, slurmbed.live.boot as b; b._start = lambda *_, **__: os._exit(9); {RESET}"
OWNER = """
import sys, slurmbed
print(slurmbed.Cluster(1, slurm=sys.argv[1]).start().name, flush=True)
sys.stdin.read()
"""
DAMAGE = "echo '#' >>/etc/passwd"


def elsewhere(program, name):
    return subprocess.run([sys.executable, "-c", program, name], timeout=600).returncode


def entries(name):
    return [entry for entry in inventory.clusters(discovery.connect()) if entry.name == name]


def test_resets_at_once_all_succeed_and_the_owner_has_its_first_cluster(slurm):
    with Cluster(1, slurm=slurm, shared=["/scratch"]) as cluster:
        before = entries(cluster.name)
        cluster.add_node()
        deep = "for _ in {1..30}; do mkdir -p $(printf 'a/%.0s' {1..50}); cd $_; done"
        cluster.run(f"touch left /scratch/left; {deep}", check=True)
        with Cluster.attach(cluster.name) as other, ThreadPoolExecutor(4) as pool:
            threads = [pool.submit(other.reset) for _ in range(2)]
            processes = [pool.submit(elsewhere, RESET, cluster.name) for _ in range(2)]
            assert [future.result() for future in threads + processes] == [None, None, 0, 0]
            assert other.nodes == ["n1"]
        assert "slurmctld" in cluster.host("controller").run("ps -e").stdout
        assert cluster.nodes == ["n1"]
        assert cluster.run("sinfo -h -o %N; ls -A . /scratch").stdout.split() == [
            *("n1", ".:", "/scratch:")
        ]
        assert entries(cluster.name) == before
    assert entries(cluster.name) == []


@pytest.mark.slow
def test_a_new_boot_that_was_cut_short_is_made_by_the_next_reset(slurm):
    with Cluster(1, slurm=slurm) as cluster:
        cluster.add_node()
        assert elsewhere(HALF_RESET, cluster.name) == 9
        assert elsewhere(RESET, cluster.name) == 0
        assert cluster.logs("n1", "slurmd")
        assert cluster.run("sinfo -h -o %N").stdout == "n1\n"


@pytest.mark.slow
def test_the_cluster_still_goes_when_its_owner_is_killed(slurm):
    argv = [sys.executable, "-c", OWNER, slurm]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        with Cluster.attach(name := owner.stdout.readline().strip()) as cluster:
            cluster.run(DAMAGE, user="root", check=True)
            cluster.reset()
            assert "#" not in cluster.run("tail -n 1 /etc/passwd").stdout
        assert len(entries(name)) == 1
        owner.kill()
    wait_for("its removal", lambda: NotYet("it is there") if entries(name) else None, 300)


def power_up_and_run(cluster):
    cluster.run("scontrol update NodeName=n1 State=POWER_UP", user="root", check=True)
    node = cluster.node("n1")
    wait_for("n1", lambda: (now := node.state) == "IDLE+CLOUD" or NotYet(now), 120)
    return cluster.run("srun printenv SLURM_JOB_ID").stdout


@pytest.mark.slow
def test_cloud_nodes_power_up_after_a_new_boot(slurm):
    with Cluster(1, slurm=slurm, features=["power"]) as cluster:
        assert power_up_and_run(cluster) == "1\n"
        cluster.run(DAMAGE, user="root", check=True)
        assert elsewhere(RESET, cluster.name) == 0
        assert power_up_and_run(cluster) == "1\n"


def test_a_first_reset_starts_no_container_and_yet_has_the_lock(slurm):
    with (
        Cluster(1, slurm=slurm) as cluster,
        closing(Deployment.attach(cluster.name)) as deployment,
        ThreadPoolExecutor(1) as pool,
    ):
        has_sidecar = partial(sidecar.exists, deployment.containers)
        with deployment.lock.sparing_controller():
            assert reset(deployment) is None
            assert not has_sidecar()
            fault = pool.submit(cluster.host("n1").block_incoming, port=9000)
            wait_for("the sidecar", lambda: has_sidecar() or NotYet("none"), 300)
            with pytest.raises(TimeoutError):
                fault.result(1.5)
        assert fault.result(300).host == "n1"
