import re

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec

DOWNED = r"Nodes (\S+) not responding, setting DOWN"


def settings(**options):
    plan = make_plan(make_spec(options))
    text = plan.hosts["controller"].files["/etc/slurm/slurm.conf"].content.decode()
    return dict(re.findall(r"(?m)^(\w+)=(.*)", text))


def leads(c, host):
    roles = re.findall(r"Running as primary|running in background", c.logs(host, "slurmctld"))
    return roles[-1:] == ["Running as primary"]


def test_timeouts_grow_with_the_cluster_and_yield_to_the_user():
    small, large = settings(nodes=3), settings(nodes=100)
    for key in ("SlurmdTimeout", "SlurmctldTimeout", "MessageTimeout"):
        assert int(small[key]) < int(large[key]) < 120
    own = settings(conf={"SlurmdTimeout": 0, "AuthInfo": "cred_expire=7"})
    assert (own["SlurmdTimeout"], own["AuthInfo"]) == ("0", "cred_expire=7")
    assert "AcctGatherNodeFreq" not in own
    assert not {"SlurmdTimeout", "AuthInfo", "AcctGatherNodeFreq"} & set(settings(defaults=False))


@pytest.mark.parametrize(
    ("nodes", "seconds"),
    [(3, "8 3 10 10 16"), (100, "33 12 35 30 65"), (10_000, "300 101 300 100 1120")],
)
def test_the_timeouts_at_each_size(nodes, seconds):
    found = settings(nodes=nodes)
    keys = ("SlurmdTimeout", "AcctGatherNodeFreq", "SlurmctldTimeout", "MessageTimeout", "AuthInfo")
    assert [found[key].removeprefix("cred_expire=") for key in keys] == seconds.split()


@pytest.mark.parametrize("poll", [0, 60])
def test_without_its_own_poll_slurmd_timeout_outlasts_two_stalled_pings(poll):
    found = settings(conf={"AcctGatherNodeFreq": poll, "MessageTimeout": 40})
    assert (found["AcctGatherNodeFreq"], found["SlurmdTimeout"]) == (str(poll), "84")


def test_the_backup_needs_a_name_of_its_own():
    with pytest.raises(SpecError, match="two hosts are named 'submit'"):
        Cluster(features=["ha"], backup="submit")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "pause", "kill_daemon"])
def test_a_primary_that_returns_knows_all_that_the_backup_did(slurm, fault):
    with Cluster(nodes=1, slurm=slurm, features=["ha", "accounting"], backup="spare") as c:
        with getattr(c.host("controller"), fault)():
            wait_for("a takeover", lambda: leads(c, "spare") or NotYet("standby"), 180)
            # A paused primary takes connections, so this goes to the backup alone.
            c.run(
                "sed '/^SlurmctldHost=controller/d' /etc/slurm/slurm.conf >/tmp/slurm.conf; "
                "sed -i /^Include/d /tmp/slurm.conf; "
                "SLURM_CONF=/tmp/slurm.conf sbatch --hold --job-name=late --wrap true",
                on="spare",
                check=True,
            )
        assert c.run("squeue -h -o %j").stdout == "late\n"
        assert (leads(c, "controller"), leads(c, "spare")) == (True, False)
        assert "REQUEST_CONTROL" in c.logs("spare", "slurmctld")
        assert c.run("srun hostname").stdout == "n1\n"


@pytest.mark.slow
def test_a_reset_does_not_wait_for_the_backup_to_hand_over(slurm):
    with Cluster(nodes=1, slurm=slurm, features=["ha"]) as c:
        c.host("controller").kill()
        wait_for("a takeover", lambda: leads(c, "backup") or NotYet("standby"), 180)
        c.reset()
        assert c.run("scontrol ping").stdout.count("is UP") == 2
        assert c.run("srun hostname").stdout == "n1\n"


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
        assert re.findall(DOWNED, c.logs("controller", "slurmctld")) == ["n1"]
        c.node("n1").wait("IDLE")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["cut_off", "pause"])
def test_a_silent_node_goes_down_alone_and_a_heal_brings_it_back(slurm_cluster, fault):
    c = slurm_cluster
    earlier = len(c.logs("controller", "slurmctld"))
    with getattr(c.host("n2"), fault)():
        c.node("n2").wait("DOWN", timeout=180)
    assert c.node("n2").state == "IDLE"
    assert re.findall(DOWNED, c.logs("controller", "slurmctld")[earlier:]) == ["n2"]
