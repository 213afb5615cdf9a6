"""Each pair of faults on one node: both apply or the second is refused, and a heal mends all."""

import itertools

import pytest

from slurmbed import Cluster, SpecError

pytestmark = pytest.mark.slow

# What gets in the way of slurmbed's own work comes first, and what does the most work on the host
# comes later.
FAULTS = {
    "fill_spool": lambda c, host: host.fill_spool(),
    "hang_files": lambda c, host: host.hang_files(),
    "cut_off": lambda c, host: host.cut_off(),
    "split": lambda c, host: c.split([host.name, "submit"]),
    "block_incoming": lambda c, host: host.block_incoming(),
    "block_outgoing": lambda c, host: host.block_outgoing(),
    "lose_packets": lambda c, host: host.lose_packets(0.5),
    "delay": lambda c, host: host.delay(100),
    "fail_resume": lambda c, host: host.fail_resume(),
    "kill_munged": lambda c, host: host.kill_daemon("munged"),
    "stop_daemon": lambda c, host: host.stop_daemon(),
    "change_munge_key": lambda c, host: host.change_munge_key(),
    "change_users_uid": lambda c, host: host.change_uid("user1"),
    "change_slurms_uid": lambda c, host: host.change_uid("slurm"),
    "skew_clock": lambda c, host: host.skew_clock(700),
    "restart_daemon": lambda c, host: host.restart_daemon(),
    "reboot": lambda c, host: host.reboot(),
    "pause": lambda c, host: host.pause(),
    "kill": lambda c, host: host.kill(),
}
REFUSED = {("hang_files", "pause"): "the shared folders hang on n1"}
NEED_A_RUNNING_HOST = [
    *("hang_files", "fill_spool", "kill_munged", "stop_daemon", "change_munge_key"),
    *("change_users_uid", "change_slurms_uid", "skew_clock", "restart_daemon"),
]


@pytest.fixture(scope="module")
def cluster(slurm):
    # With power saving for `fail_resume`. However slowly a pair runs, no node is marked down.
    conf = {"SuspendExcNodes": "n1", "SlurmdTimeout": 300}
    with Cluster(nodes=2, slurm=slurm, features=["power"], conf=conf) as cluster:
        yield cluster


@pytest.fixture
def c(cluster):
    yield cluster
    if cluster.faults() or cluster.node("n1").state != "IDLE":
        cluster.reset()


def heal_and_run_a_job(c, first):
    c.heal()
    assert c.faults() == []
    if first == "fill_spool":
        # A slurmd that cannot save its state drains its node, and an undo leaves that.
        c.run("scontrol update NodeName=n1 State=UNDRAIN", user="root")
    job = c.sbatch("#!/bin/sh\nsrun id -un", "--nodelist=n1", "--no-requeue").wait("COMPLETED")
    assert job.output == "user1\n"


@pytest.mark.parametrize(("first", "second"), list(itertools.combinations(FAULTS, 2)))
def test_two_faults(c, first, second):
    n1 = c.host("n1")
    FAULTS[first](c, n1)
    if refusal := REFUSED.get((first, second)):
        with pytest.raises(SpecError, match=refusal):
            FAULTS[second](c, n1)
    else:
        FAULTS[second](c, n1)
    heal_and_run_a_job(c, first)


@pytest.mark.parametrize("first", ["pause", "kill"])
def test_a_host_that_does_not_run_takes_only_the_faults_around_it(c, first):
    n1 = c.host("n1")
    FAULTS[first](c, n1)
    for name in NEED_A_RUNNING_HOST:
        with pytest.raises(SpecError, match="n1 is not running"):
            FAULTS[name](c, n1)
    around = [
        name for name in FAULTS if name not in (*NEED_A_RUNNING_HOST, "reboot", "pause", "kill")
    ]
    for name in around:
        FAULTS[name](c, n1)
    assert len(c.faults()) == len(around) + 1
    heal_and_run_a_job(c, first)


@pytest.mark.parametrize(
    "name", [name for name in FAULTS if name not in ("reboot", "restart_daemon")]
)
def test_a_node_has_what_was_published_during_a_fault_once_it_is_healed(c, name):
    with FAULTS[name](c, c.host("n1")):
        c.publish(conf={"Licenses": f"{name}:1"})
    copies = c.which("slurm.conf")
    assert copies["n1"].digest == copies["submit"].digest == copies["controller"].digest
    heal_and_run_a_job(c, name)
