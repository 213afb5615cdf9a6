import re

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.plan.make import make_plan
from slurmbed.spec.options import make_spec


def settings(**options):
    plan = make_plan(make_spec(options))
    text = plan.hosts["controller"].files["/etc/slurm/slurm.conf"].content.decode()
    return dict(re.findall(r"(?m)^(\w+)=(.*)", text))


def test_timeouts_grow_with_the_cluster_and_yield_to_the_user():
    small, large = settings(nodes=3), settings(nodes=100)
    for key in ("SlurmdTimeout", "SlurmctldTimeout", "MessageTimeout"):
        assert int(small[key]) < int(large[key]) < 120
    own = settings(conf={"SlurmdTimeout": 0, "AuthInfo": "cred_expire=7"})
    assert (own["SlurmdTimeout"], own["AuthInfo"]) == ("0", "cred_expire=7")
    assert not {"SlurmdTimeout", "AuthInfo"} & set(settings(defaults=False))


def test_the_backup_needs_a_name_of_its_own():
    with pytest.raises(SpecError, match="two hosts are named 'submit'"):
        Cluster(features=["ha"], backup="submit")


@pytest.mark.slow
def test_a_primary_that_returns_takes_control_back(slurm):
    with Cluster(nodes=1, slurm=slurm, features=["ha", "accounting"], backup="spare") as c:
        with c.host("controller").kill():
            c.run("until squeue; do sleep 1; done", timeout=180)
            job = c.sbatch("#!/bin/sh\nsrun hostname").wait("COMPLETED")
        assert c.logs("controller", "slurmctld").count("Running as primary") == 2
        assert c.logs("spare", "slurmctld").count("Running as primary") == 1
        assert c.sbatch("#!/bin/sh\ntrue").wait("COMPLETED").id > job.id


@pytest.mark.slow
def test_the_database_host_comes_back_from_each_fault(slurm):
    with Cluster(nodes=1, slurm=slurm, features=["accounting"]) as c:
        database = c.host("database")
        for fault in (database.kill, database.stop_daemon, lambda: database.skew_clock(900)):
            with fault():
                assert c.run("timeout 3 sacctmgr -n list users").returncode != 0
            assert "user1" in c.run("sacctmgr -n list users").stdout


@pytest.mark.slow
def test_among_a_hundred_nodes_only_the_dead_one_is_marked_down(slurm):
    with Cluster(nodes=100, slurm=slurm) as c:
        assert len(c.run("srun -N100 hostname", timeout=300).stdout.split()) == 100
        with c.host("n1").kill():
            c.node("n1").wait("DOWN", timeout=300)
        downed = re.findall(r"Nodes (\S+) not responding, setting DOWN", c.logs("controller"))
        assert downed == ["n1"]
        c.node("n1").wait("IDLE")
