"""Each start is within the site's scheduling interval of the time that follows by hand."""

import pytest
from by_hand import HEAD, QUEUE, START, job, late, write

import slurmbed

# Each partition has its own nodes, and so tells its own story.
BUSY = f"""{HEAD}
PriorityType=priority/multifactor
PriorityWeightPartition=1000
PreemptType=preempt/partition_prio
PreemptMode=SUSPEND,GANG
JobSubmitPlugins=lua
GresTypes=gpu
Licenses=solver:1
TopologyPlugin=topology/tree
Epilog=/opt/site/epilog
NodeName=queue[1-2],rank,requeue,cancel,suspend,misc[1-2],het[1-2],task[1-2],leaf[1-4] CPUs=1
NodeName=gpu NodeAddr=10.1.2.3 Sockets=2 CoresPerSocket=2 Gres=gpu:a100:2 State=CLOUD
NodeName=broken CPUs=1 State=DRAIN
PartitionName=DEFAULT PreemptMode=OFF OverSubscribe=NO
PartitionName=queue Nodes=queue[1-2]
PartitionName=humble Nodes=rank PriorityJobFactor=1
PartitionName=proud Nodes=rank PriorityJobFactor=10
PartitionName=requeue Nodes=requeue PreemptMode=REQUEUE
PartitionName=cancel Nodes=cancel PreemptMode=CANCEL
PartitionName=suspend Nodes=suspend PreemptMode=SUSPEND
PartitionName=urgent1 Nodes=requeue PriorityTier=2
PartitionName=urgent2 Nodes=cancel PriorityTier=2
PartitionName=urgent3 Nodes=suspend PriorityTier=2
PartitionName=misc Nodes=misc[1-2] MaxTime=60 Default=YES
PartitionName=het Nodes=het[1-2]
PartitionName=task Nodes=task[1-2]
PartitionName=tree Nodes=leaf[1-4]
PartitionName=gpu Nodes=gpu
PartitionName=broken Nodes=broken
"""
FILES = {
    "gres.conf": """
        NodeName=gpu Name=gpu Type=a100 File=/dev/nvidia0 Cores=0-1
        NodeName=gpu Name=gpu Type=a100 File=/dev/nvidia1 Cores=2-3
    """,
    # No job can span these switches.
    "topology.conf": """
        SwitchName=left Nodes=leaf[1-2]
        SwitchName=right Nodes=leaf[3-4]
        SwitchName=rest Nodes=queue[1-2],rank,requeue,cancel,suspend,gpu,broken
        SwitchName=more Nodes=misc[1-2],het[1-2],task[1-2]
    """,
    "job_submit.lua": """
        function slurm_job_submit(job)
            if job.name == "forbidden" then
                slurm.log_user("not in %s", os.date("!%Y"))
                return slurm.ERROR
            end
            return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end
    """,
}
GPU, LICENSE = ",gres/gpu=1", ",license/solver=1"
HOSTILE = "a JobState=FAILED Partition=x $(exit 1) <b>"
BUSY_JOBS = [
    *QUEUE,
    job(10, 0, 1000, partition="humble"),
    job(11, 100, 500, partition="humble"),
    job(12, 200, 500, partition="proud"),
    job(20, 0, 1000, partition="requeue"),
    job(21, 300, 400, partition="urgent1"),
    job(22, 0, 1000, partition="cancel"),
    job(23, 300, 400, partition="urgent2"),
    job(24, 0, 1000, partition="suspend"),
    job(25, 300, 400, partition="urgent3"),
    job(30, 0, 5000, limit=10, name=HOSTILE),
    job(31, 0, 0, eligible=900),
    job(32, 0, 60, name="forbidden"),
    job(33, 0, 60, limit=61),
    job(34, 0, 60, partition="gone"),
    job(35, 0, 60, partition="broken"),
    job(36, 1200, 300, more=LICENSE),
    job(37, 1200, 300, more=LICENSE),
    job(40, 0, 500, partition="het"),
    job("41+0", 100, 300, partition="het"),
    job("41+1", 100, 300, partition="het"),
    *(
        job(f"50_{index}", 0, seconds, partition="task")
        for index, seconds in ((1, 300), (2, 900), (7, 100))
    ),
    job(60, 0, 1000, partition="tree"),
    job(61, 100, 400, nodes=2, partition="tree"),
    job(62, 200, 100, nodes=3, partition="tree"),
    *(job(id, 0, 600, partition="gpu", more=GPU) for id in (70, 71, 72)),
]


def test_first_in_first_out(make_site, tmp_path, slurm):
    site = make_site(
        f"{HEAD}SchedulerType=sched/builtin\nPriorityType=priority/basic\n"
        "SchedulerParameters=sched_interval=40\n"
        "NodeName=n[1-2] CPUs=1\nPartitionName=queue Nodes=ALL"
    )
    shares = []
    report = slurmbed.replay(
        site, write(tmp_path / "jobs", QUEUE), slurm=slurm, progress=shares.append
    )
    assert report.site.interval == 40
    assert late(report, {1: 0, 2: 1000, 3: 2000, 4: 2000}) == {}
    assert [each.end - each.start for each in report.jobs] == [1000, 1000, 300, 1000]
    assert shares == sorted(shares) and shares[-1] == 1


OTHERS = [pytest.param(each, marks=pytest.mark.slow) for each in ("22.05", "26.05")]


@pytest.fixture(scope="module", params=["tested", *OTHERS])
def busy(request, tmp_path_factory, slurm):
    folder = tmp_path_factory.mktemp("busy")
    for name, text in {"slurm.conf": BUSY, **FILES}.items():
        (folder / name).write_text(text)
    source = slurm if request.param == "tested" else request.param
    return slurmbed.replay(folder, write(folder / "jobs", BUSY_JOBS), slurm=source)


def find(report, id):
    return next(each for each in report.jobs if each.id == str(id))


def test_backfill(busy):
    assert late(busy, {1: 0, 2: 1000, 3: 200, 4: 2000}) == {}


def test_priority(busy):
    assert late(busy, {10: 0, 12: 1000, 11: 1500}) == {}


def test_a_preempted_job_is_requeued_and_runs_whole(busy):
    assert late(busy, {21: 300, 20: 700}) == {}
    victim = find(busy, 20)
    assert (victim.fate, victim.runs, victim.end - victim.start) == ("completed", 2, 1000)


def test_a_preempted_job_is_cancelled(busy):
    assert late(busy, {22: 0, 23: 300}) == {}
    assert find(busy, 22).fate == "preempted"


def test_a_suspended_job_makes_up_its_time(busy):
    assert late(busy, {24: 0, 25: 300}) == {}
    victim = find(busy, 24)
    assert (victim.fate, victim.end - victim.start) == ("completed", 1400)


def test_slurm_ends_a_job_at_its_limit(busy):
    overrun = find(busy, 30)
    assert (overrun.fate, overrun.name, overrun.partition) == ("timed out", HOSTILE, "misc")
    assert 600 <= overrun.end - overrun.start <= 630


def test_a_job_waits_from_when_it_is_eligible(busy):
    assert late(busy, {31: 900}) == {}
    assert find(busy, 31).wait == find(busy, 31).start - START - 900


def test_jobs_that_do_not_start_have_slurms_reason(busy):
    fates = {id: (find(busy, id).fate, find(busy, id).start) for id in (32, 33, 34, 35)}
    assert fates == {
        32: ("refused", None),
        33: ("never started", None),
        34: ("refused", None),
        35: ("never started", None),
    }
    assert "not in 2023" in find(busy, 32).reason
    assert find(busy, 33).reason == "PartitionTimeLimit"
    assert "invalid partition" in find(busy, 34).reason.lower()


def test_licenses_and_gpus(busy):
    assert late(busy, {36: 1200, 37: 1500, 70: 0, 71: 0, 72: 600}) == {}


def test_het_jobs_and_arrays(busy):
    assert late(busy, {"41+0": 500, "41+1": 500, "50_1": 0, "50_2": 0, "50_7": 300}) == {}
    ran = [find(busy, id) for id in ("41+0", "41+1", "50_1", "50_2", "50_7")]
    assert [(e.fate, e.end - e.start) for e in ran] == [
        ("completed", n) for n in (300, 300, 300, 900, 100)
    ]


def test_topology(busy):
    assert late(busy, {60: 0, 61: 100}) == {}
    assert find(busy, 62).wait is None


def test_what_differs_from_the_site_is_said(busy):
    notes = "\n".join(busy.notes)
    assert "epilogs are not run" in notes and "out of service: broken" in notes


@pytest.mark.needs("accounting")
def test_fair_share_limits_and_qos(make_site, tmp_path, slurm):
    site = make_site(
        f"""{HEAD}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=limits,qos
PriorityType=priority/multifactor
PriorityWeightFairshare=1000
PriorityWeightQOS=100000
PreemptType=preempt/qos
PreemptMode=REQUEUE
NodeName=share,rank,victim,capped[1-4] CPUs=1
PartitionName=share Nodes=share
PartitionName=rank Nodes=rank
PartitionName=victim Nodes=victim
PartitionName=capped Nodes=capped[1-4]
""",
        {
            "accounts": """
                Cluster - 'site':QOS='normal,high,spare,graced,boss,pair'
                Parent - 'root'
                Account - 'heavy':Fairshare=1
                Account - 'light':Fairshare=1
                Account - 'single':MaxJobs=1
                Parent - 'heavy'
                User - 'user1':DefaultAccount='heavy'
                Parent - 'light'
                User - 'user2':DefaultAccount='light'
                Parent - 'single'
                User - 'user3':DefaultAccount='single'
            """,
            "qos": """
                Name|Priority|Preempt|MaxJobsPU|GraceTime|PreemptMode|MaxTRES
                high|10|||||gres/fpga=1
                spare||||||
                graced||||00:03:20|cancel|
                boss||spare,graced||||
                pair|||2|||
            """,
        },
    )
    rows = [
        job(1, 0, 3000, partition="share"),
        job(2, 100, 500, partition="share"),
        job(3, 200, 500, partition="share", user="user2"),
        *(job(id, 0, 400, partition="capped", user="user3") for id in (10, 11)),
        *(
            job(id, 0, 400, partition="capped", user="User4", account="new", qos="pair")
            for id in (12, 13, 14)
        ),
        job(20, 0, 1000, partition="rank"),
        job(21, 100, 500, partition="rank"),
        job(22, 200, 500, partition="rank", qos="high"),
        job(23, 200, 500, partition="rank", qos="withdrawn"),
        job(30, 0, 1000, partition="victim", qos="spare"),
        job(31, 300, 400, partition="victim", qos="boss"),
        job(32, 2000, 1000, partition="victim", qos="graced"),
        job(33, 2300, 400, partition="victim", qos="boss"),
    ]
    exports = {"accounts": site / "accounts", "qos": site / "qos"}
    report = slurmbed.replay(site, write(tmp_path / "jobs", rows), slurm=slurm, **exports)
    assert late(report, {1: 0, 3: 3000, 2: 3500}) == {}
    assert late(report, {10: 0, 11: 400, 12: 0, 13: 0, 14: 400}) == {}
    assert late(report, {20: 0, 22: 1000, 21: 1500}) == {}
    assert late(report, {31: 300, 30: 700}) == {}
    # Its victim has 200 seconds of grace.
    assert late(report, {33: 2500}) == {}
    assert (find(report, 23).fate, find(report, 3).account) == ("refused", "light")
    made = [note.rpartition(": ")[2] for note in report.notes if "no export gives" in note]
    assert made == ["user4", "new"]
    assert "limits on gres/fpga are left out: it is not tracked" in report.notes


@pytest.mark.needs("accounting")
def test_a_limit_that_is_not_loaded_stops_the_replay(make_site, tmp_path, slurm):
    conf = "AccountingStorageType=accounting_storage/slurmdbd\nNodeName=n1\n"
    site = make_site(f"{HEAD}{conf}PartitionName=queue Nodes=n1", {"qos": "Name|MaxWall\na|soon"})
    with pytest.raises(slurmbed.SpecError, match=r"qos: sacctmgr \w+ maxwall=soon of the QOS a"):
        slurmbed.replay(site, write(tmp_path / "jobs", QUEUE[:1]), qos=site / "qos", slurm=slurm)
