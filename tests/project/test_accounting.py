import json
import urllib.request

import pytest

from slurmbed import BootError, Cluster, CommandError, SpecError, WaitError
from slurmbed.base.waiting import NotYet, wait_for


@pytest.fixture(scope="module")
def cluster(slurm):
    with Cluster(
        nodes=[{"gpus": 2}],
        slurm=slurm,
        users=["ada"],
        conf={"AccountingStorageEnforce": "associations,limits,qos", "ClusterName": "Hpc"},
        partitions=[{"name": "all"}, {"name": "short", "conf": {"QOS": "short"}}],
        accounting={
            "before": ["add qos short MaxWall=1", ["add", "account", "lab", "Description=a; b"]],
            "after": ["modify user ada set MaxTRESPerJob=gres/gpu=1"],
        },
    ) as cluster:
        yield cluster


def test_sacct_reports_a_job_and_its_steps(cluster):
    job = cluster.sbatch("#!/bin/sh\nsrun true\nexit 3", "--gres=gpu:2").wait()
    wanted = [f"{job.id}|users|FAILED|3:0", f"{job.id}.0|users|COMPLETED|0:0"]

    def stored():
        argv = ["sacct", "-nP", f"-j{job.id}", "-oJobID,Account,State,ExitCode"]
        lines = cluster.run(argv, check=True).stdout.splitlines()
        return None if set(wanted) <= set(lines) else NotYet(str(lines))

    wait_for("the job's record", stored, 60)
    assert "gres/gpu=2" in cluster.run(f"sacct -nPX -j{job.id} -oAllocTRES").stdout


def test_what_was_set_up_at_boot_is_enforced(cluster):
    listed = cluster.run("sacctmgr -nP list account lab format=Description", check=True)
    assert listed.stdout == "a; b\n"
    with pytest.raises(CommandError, match="Invalid account"):
        cluster.sbatch("#!/bin/sh\ntrue", "--account=lab")
    too_long = cluster.sbatch("#!/bin/sh\ntrue", "-pshort", "-t5")
    with pytest.raises(WaitError, match="AssocMaxGRESPerJob"):
        cluster.sbatch("#!/bin/sh\ntrue", "--gres=gpu:2", user="ada").wait()
    assert too_long.reason == "QOSMaxWallDurationPerJobLimit"


def test_sacctmgr_on_the_submit_host_reaches_the_controller(cluster):
    cluster.run("sacctmgr -i add user user2 account=lab", user="root", check=True)

    def accepted():
        done = cluster.run("srun -Alab printenv SLURM_JOB_ACCOUNT", user="user2")
        return NotYet(done.stderr) if done.returncode else done.stdout

    assert wait_for("the new association", accepted, 60) == "lab\n"


def test_the_database_outlives_its_host(cluster):
    cluster.run("sacctmgr -i add qos kept", user="root", check=True)
    cluster.host("database").kill()
    cluster.heal()

    def listed():
        done = cluster.run("sacctmgr -nP list qos format=Name")
        return NotYet(done.stderr) if done.returncode else done.stdout.split()

    assert wait_for("slurmdbd", listed, 60) == ["normal", "short", "kept"]


@pytest.mark.slow
def test_slurmrestd_serves_the_database(slurm, build):
    with Cluster(nodes=1, slurm=slurm, features=["accounting", "rest"]) as cluster:
        token = cluster.run("scontrol token", check=True).stdout.strip().partition("=")[2]
        api = f"v0.0.{build.release.number - 7}"
        url = f"http://127.0.0.1:{cluster.forward('controller', 6820).port}/slurmdb/{api}/qos"
        request = urllib.request.Request(url, headers={"X-SLURM-USER-TOKEN": token})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=120) as reply:
            assert [qos["name"] for qos in json.load(reply)["qos"]] == ["normal"]


def test_a_refused_command_fails_the_boot(slurm):
    with pytest.raises(BootError, match=r"sacctmgr add qos a Bogus=1:.*Bogus"):
        Cluster(nodes=1, slurm=slurm, accounting={"before": ["add qos a Bogus=1"]}).start()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conf": {"AccountingStorageHost": "db"}}, "AccountingStorageHost=database"),
        ({"accounting": {"conf": {"StorageHost": "db"}}}, "runs its own database"),
        ({"accounting": {"before": ["add 'qos"]}}, r"accounting.before\[0\]: No closing"),
        ({"accounting": {"host": "n1"}}, "two hosts are named 'n1'"),
        ({"files": {"slurmdbd.conf": ""}}, "cannot replace slurmdbd.conf"),
    ],
)
def test_contradictions_are_refused(options, message):
    with pytest.raises(SpecError, match=message):
        Cluster(features=["accounting"], **options)
