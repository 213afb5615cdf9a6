"""A reset takes accounting back to the boot, in place."""

from contextlib import closing

import pytest

from slurmbed import Cluster
from slurmbed.api.handle import Handle
from slurmbed.base.waiting import NotYet, wait_for

pytestmark = pytest.mark.needs("accounting")

OWN = [
    ["add", "qos", "short", "MaxWall=10"],
    ["add", "account", "physics", "FairShare=7"],
    ["add", "user", "user2", "account=physics", "qos=short,normal"],
]
ENTITIES = """
for kind in association qos user account wckey tres; do sacctmgr -P show $kind; done
sacctmgr -P show cluster format=cluster,classification
sacctmgr -P show transaction | grep -v control_host
sshare -a -P -o account,user,rawshares
"""
JOBS = "sacct -a -n -X -D -P -o jobid -S 2020-01-01"
USAGE = "sshare -a -n -P -o rawusage; scontrol show assoc_mgr flags=qos | grep -o 'UsageRaw=[0-9]*'"
REPORT = "sreport -n -P -t seconds cluster AccountUtilizationByUser start=now-3days end=now"
# Slurm reports on whole hours once they are over.
AGE = """
UPDATE slurmbed_job_table SET time_submit = time_submit - 90000, time_start = time_start - 90000,
    time_eligible = time_eligible - 90000, time_end = time_end - 86400;
UPDATE slurmbed_event_table SET time_start = time_start - 100000
"""


@pytest.fixture(scope="module")
def cluster(slurm):
    conf = {"PriorityType": "priority/multifactor", "AccountingStorageEnforce": "limits,qos"}
    with Cluster(1, slurm=slurm, conf=conf, accounting={"after": OWN}) as cluster:
        yield cluster


def out(cluster, command):
    return cluster.run(command, on="controller", user="root", check=True).stdout


def query(cluster, statements):
    client = "/usr/lib/slurmbed/bin/mariadb --no-defaults -S /run/mysqld/mysqld.sock slurm_acct_db"
    cluster.run(client, on="database", user="root", input=statements, check=True)


def reset_in_place(cluster):
    with closing(Handle.attach(cluster.name, None)) as handle:
        assert handle.undo() is None


def await_output(cluster, command, wanted):
    def probe():
        return None if wanted(printed := out(cluster, command)) else NotYet(printed)

    wait_for(command, probe, 60)


def has_usage(printed):
    return bool(set(printed) & set("123456789"))


def test_jobs_and_usage_are_forgotten(cluster):
    job = cluster.sbatch("#!/bin/sh\nsrun sleep 1", "-Aphysics", "-qshort", "-c4", user="user2")
    job.wait("COMPLETED")
    await_output(cluster, f"sacct -n -X -j {job.id} -o state", lambda state: "COMPLETED" in state)
    query(cluster, AGE)
    out(cluster, "sacctmgr -i rollup $(date -d '2 days ago' +%F)")
    assert "user2" in out(cluster, REPORT) and has_usage(out(cluster, USAGE))
    cluster.sbatch("#!/bin/sh\nsleep 1000").wait("RUNNING")
    cluster.node("n1").drain()

    reset_in_place(cluster)

    assert (
        out(cluster, f"{JOBS}; sacct -n -j {job.id}; {REPORT}; sacctmgr -n show event node") == ""
    )
    assert not has_usage(out(cluster, USAGE))
    later = cluster.sbatch("#!/bin/sh\ntrue").wait("COMPLETED")
    await_output(cluster, JOBS, lambda listed: listed == f"{later.id}\n")


def test_a_short_job_does_not_come_back(cluster):
    for _ in range(3):
        cluster.run("srun true", check=True)
    reset_in_place(cluster)
    # A release that reports jobs late does so for all of them at once.
    later = cluster.sbatch("#!/bin/sh\nsleep 1000")
    await_output(cluster, JOBS, lambda listed: str(later.id) in listed.split())
    assert out(cluster, JOBS) == f"{later.id}\n"


def test_sacctmgrs_changes_are_undone(cluster):
    before = out(cluster, ENTITIES)
    for change in (
        "add qos mine",
        "add account theirs",
        "add user user1 account=theirs",
        "add cluster other",
        "modify user user2 set AdminLevel=Administrator",
        "delete user user2 account=physics",
        "delete qos short",
        "modify user user1 account=users set MaxSubmitJobs=0",
    ):
        out(cluster, f"sacctmgr -i {change}")
    cluster.sbatch("#!/bin/sh\nsleep 1000", "-Atheirs").wait("RUNNING")

    reset_in_place(cluster)

    assert out(cluster, ENTITIES) == before
    assert out(cluster, JOBS) == "" and not has_usage(out(cluster, USAGE))
    cluster.run("srun true", check=True)
    cluster.run("srun -Aphysics -qshort -t5 true", user="user2", check=True)
    assert cluster.run("srun -Atheirs true").returncode
    assert cluster.run("sacctmgr -i add account more", user="user2").returncode


def test_a_change_behind_slurms_back_is_undone(cluster):
    before = out(cluster, ENTITIES)
    query(cluster, "UPDATE acct_table SET description = 'other' WHERE name = 'users'")
    assert out(cluster, ENTITIES) != before
    reset_in_place(cluster)
    assert out(cluster, ENTITIES) == before
