"""What an undo repairs, and what it leaves, where that takes Slurm's timeouts or a new boot."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.slurm_cluster(nodes=2)]


def repairs(c):
    return [event["message"] for event in c.trace(kind="repair")]


def slurmd(c, host):
    return c.run("ps -C slurmd -o pid=,stat=", on=host).stdout.split()


def test_a_controller_that_cannot_start_under_a_fault_starts_at_its_undo(slurm_cluster):
    c = slurm_cluster
    with c.host("controller").change_uid("slurm"):
        c.run("until [ -e /var/lib/slurmbed/hosts/controller/slurmctld.exit ]; do sleep 0.05; done")
    assert "munged and slurmctld on controller restarted, to undo change-uid" in repairs(c)
    assert sorted(c.run("srun -N2 hostname").stdout.split()) == ["n1", "n2"]


def test_a_node_that_was_set_down_stays_so_and_a_silent_one_returns(slurm_cluster):
    c = slurm_cluster
    before = slurmd(c, "n1")[0]
    with c.split("n1", "n2"):
        c.node("n1").wait("NOT_RESPONDING", timeout=180)
        c.run("scontrol update NodeName=n1 State=DOWN Reason=mine", user="root", check=True)
        c.node("n2").wait("DOWN", timeout=180)
    assert repairs(c) == ["slurmd on n2 is restarted, as it was not responding"]
    assert (slurmd(c, "n1")[0], c.node("n2").state) == (before, "IDLE")


def test_a_frozen_and_a_dead_daemon_outlast_a_heal_but_not_a_reset(slurm_cluster):
    c = slurm_cluster
    c.run("pkill -STOP -x slurmd", on="n1", user="root", check=True)
    c.run("pkill -x slurmd; while pgrep -x slurmd; do sleep 0.01; done", on="n2", user="root")
    c.host("controller").cut_off().undo()
    assert (slurmd(c, "n1")[1][0], slurmd(c, "n2"), repairs(c)) == ("T", [], [])
    c.host("controller").stop_daemon()
    c.reset()
    assert sorted(c.run("srun -N2 hostname").stdout.split()) == ["n1", "n2"]
