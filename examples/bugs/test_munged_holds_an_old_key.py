"""Authentication fails, although munge.key is the same on every host."""

import secrets

import pytest

KEY = "/etc/munge/munge.key"


@pytest.mark.slurm_cluster(nodes=1, fresh=True)
def test_munged_reads_its_key_only_when_it_starts(slurm_cluster):
    c = slurm_cluster
    # The key is rotated everywhere, and one restart is forgotten.
    key = secrets.token_hex(128)
    for host in c.hosts:
        c.host(host).write(KEY, key, user="root")
    c.host("controller").restart_daemon("munged")
    c.host("n1").restart_daemon("munged")

    assert {c.host(host).read(KEY, user="root") for host in c.hosts} == {key}
    assert "Protocol authentication error" in c.run("squeue", on="submit").stderr
    assert "Munge decode failed: Invalid credential" in c.logs("controller", "slurmctld")

    # Comparing the files shows nothing. Passing a credential between the hosts does.
    credential = c.run("munge -n", on="submit").stdout
    assert "Invalid credential" in c.run("unmunge", on="controller", input=credential).stderr

    c.host("submit").restart_daemon("munged")
    assert c.run("srun hostname", on="submit").stdout == "n1\n"
