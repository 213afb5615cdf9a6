"""ssh, sudo, shared folders, auth/slurm and hardware, in one cluster."""

import gzip

import pytest

from slurmbed import Cluster


@pytest.fixture(scope="module")
def cluster(slurm, build):
    with Cluster(
        nodes=[
            {"count": 2, "cpus": 64, "memory": 900_000},
            {"names": "small", "cpus": 8, "hardware": {"cpus": 4}},
            {"names": "blind", "gpus": 2, "hardware": {"gpus": 1}},
            {"names": "real", "cpus": 1, "memory": 10**8, "hardware": "machine"},
        ],
        slurm=slurm,
        features=["ssh", "sudo"],
        users=["ALL"],
        shared=["/scratch", "/data/projects/"],
        auth="slurm" if build.has("auth_slurm") else "munge",
        submit=["submit", {"name": "login", "source": "local"}],
    ) as cluster:
        yield cluster


def said(cluster, command, **options):
    done = cluster.run(command, check=True, **options)
    assert done.stderr == ""
    return done.stdout.split()


def test_a_user_logs_in_from_host_to_host(cluster):
    hops = "ssh n1 ssh controller ssh login 'id -un \\\\\\; srun -Q -w n2 hostname'"
    assert said(cluster, hops, user="user2") == ["user2", "n2"]
    assert said(cluster, "srun -Q -w n1 ssh n2 hostname") == ["n2"]
    assert said(cluster, "ssh n1 id -un", user="root") == ["root"]


def test_only_a_key_in_the_home_opens_another_account(cluster):
    assert "Permission denied" in cluster.run("ssh user2@n1 true").stderr
    key = said(cluster, "ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519 && cat ~/.ssh/*.pub")
    said(cluster, "mkdir .ssh && cat >.ssh/authorized_keys", user="user2", input=" ".join(key))
    assert said(cluster, "ssh user2@n1 id -un") == ["user2"]


def test_sudo_asks_for_no_password(cluster):
    assert said(cluster, "sudo -n id -un; srun -Q -w n1 sudo -nu slurm id -un") == ["root", "slurm"]
    assert said(cluster, "sudo -n id -un", user="ALL") == ["root"]
    assert cluster.run("sudo -u nobody sudo -n true").returncode == 1


def test_shared_folders_are_the_same_on_every_host(cluster):
    said(cluster, "srun -Q -N2 -w n1,n2 sh -c 'touch /scratch/$(hostname) /data/projects/one'")
    for host in ("submit", "controller", "n1"):
        assert said(cluster, "cd /scratch; ls . | cat; ls /data/projects", on=host) == [
            "n1",
            "n2",
            "one",
        ]
    assert cluster.run("rm -f /scratch/n1", user="user2").returncode == 1


@pytest.mark.needs("auth_slurm")
def test_slurm_authenticates_without_munge(cluster, tmp_path):
    assert "auth/slurm" in said(cluster, "scontrol show config | grep AuthType")
    assert all(cluster.run("pgrep munged", on=host).returncode == 1 for host in cluster.hosts)
    assert cluster.run("cat /etc/slurm/slurm.key").returncode == 1
    key = cluster.host("n1").read("/etc/slurm/slurm.key", user="root")
    cluster.save_bundle(tmp_path / "bundle.tar.gz")
    assert key.encode() not in gzip.decompress((tmp_path / "bundle.tar.gz").read_bytes())
    assert not cluster.publish(conf={"KillWait": 3}).stale
    assert said(cluster, "srun -Q -w n1 id -un", on="login") == ["user1"]


def test_slurm_refuses_the_nodes_that_have_less_than_they_claim(cluster):
    states = said(cluster, "sinfo -hNo %N=%t")
    assert sorted(states) == ["blind=inval", "n1=idle", "n2=idle", "real=inval", "small=inval"]
    assert "Low socket*core*thread count" in cluster.node("small").reason
    assert "gres/gpu count reported lower than configured (1 < 2)" in cluster.node("blind").reason
    memory = int(said(cluster, "grep MemTotal /proc/meminfo")[1]) // 1024
    assert f"RealMemory={memory}" in said(cluster, "/usr/sbin/slurmd -C 2>&1", on="real")


def test_a_reset_keeps_all_that_and_empties_the_shared_folders(cluster, reset_in_place):
    said(cluster, "touch /scratch/left")
    reset_in_place(cluster)
    assert said(cluster, "ssh n1 sudo -n find /scratch /data/projects") == [
        "/scratch",
        "/data/projects",
    ]
