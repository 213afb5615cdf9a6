import inspect
import json
import urllib.request

import pytest

from slurmbed import BootError, Cluster, CommandError, SpecError, WaitError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.sites.rehearse.probing import exports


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


def lost(cluster, *commands):
    losses = exports.load(cluster, [command.split() for command in commands])
    return [(loss.kind, loss.name, loss.key, loss.refused) for loss in losses]


def test_limits_that_sacctmgr_takes_are_read_back_in_any_form(cluster):
    of_qos = (
        "Flags=DenyOnLimit GraceTime=300 GrpCPUs=2048 GrpMemory=1000 GrpJobs=0 MaxJobs=3 MaxNodes=2"
        " MaxTRESPU=Mem=2G,gres/gpu=1,cpu=-1 MaxWall=1-0 Preempt=normal PreemptMode=cluster"
        " Priority=0 UsageFactor=1 LimitFactor=0.5 Description=cluster"
    )
    dump = """Cluster - 'hpc':Fairshare=1:MaxSubmitJobs=99
        Parent - 'root'
        Account - 'dumped':Fairshare=2147483647:GrpTRES=cpu=4,mem=1G:MaxWallDurationPerJob=60
        Parent - 'dumped'
        User - 'eve':DefaultAccount='dumped':MaxJobs=0:Priority=4  # once:GrpJobs=2
    """
    cluster.run("cat >/tmp/sound", on="controller", input=inspect.cleandoc(dump), check=True)
    commands = ["add qos wide,gone MaxWall=5", f"modify qos wide set {of_qos}", "delete qos gone"]
    commands += ["load file=/tmp/sound", "modify user eve set MaxJobs=-1", "delete qos wide"]
    assert exports.load(cluster, [command.split() for command in commands]) == []


def test_a_user_who_is_there_already_is_no_fault(cluster):
    assert lost(cluster, "add user ada account=users") == []
    assert lost(cluster, "add user ada account=nowhere") == [("", "", "", True)]


def test_a_dump_that_changes_a_user_keeps_the_clusters_limits(cluster):
    dump = """Cluster - 'hpc':MaxSubmitJobs=98
        Parent - 'root'
        Account - 'later'
        Parent - 'later'
        User - 'moved':DefaultAccount='later'
    """
    cluster.run("cat >/tmp/moving", on="controller", input=inspect.cleandoc(dump), check=True)
    assert lost(cluster, "add user moved account=users", "load file=/tmp/moving") == []
    assert cluster.run("sacctmgr -nP show cluster format=MaxSubmit").stdout == "98\n"


def test_what_sacctmgr_refuses_or_skips_in_silence_is_told_apart(cluster):
    assert lost(
        cluster,
        # It takes only seconds for a grace time.
        "add qos lossy MaxWall=5 GraceTime=00:05:00",
        "modify qos lossy set Colour=red MaxJobsPU=2",
        "add qos never Bogus=1",
        "delete qos lossy",
    ) == [
        ("QOS", "lossy", "gracetime", False),
        ("QOS", "lossy", "Colour", True),
        ("", "", "", True),
    ]
    assert cluster.run("sacctmgr -nP show qos lossy format=MaxJobsPU").stdout == "2\n"
    # It adds no limit to an association that is there already.
    again = "add account lab MaxJobs=7"
    assert lost(cluster, again) == [("account", "lab", "maxjobs", False)]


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


def test_a_skipped_limit_and_a_refused_command_fail_the_boot(slurm):
    before = ["add qos a MaxWall=1 GraceTime=00:05:00", "add qos a Bogus=1"]
    said = r"skipped gracetime=00:05:00 of the QOS a\n.*sacctmgr add qos a Bogus=1:.*Bogus"
    with pytest.raises(BootError, match=said):
        Cluster(nodes=1, slurm=slurm, accounting={"before": before}).start()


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
