"""The jobs of a capture that a change strands, as real controllers answer."""

import itertools
import json
import random

import pytest

from rehearsal.made_up_jobs import capture_of, record, row
from slurmbed import rehearse
from slurmbed.sites.rehearse.requests.captured import grounds

CONF = """ClusterName=c
SlurmctldHost=head
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
JobSubmitPlugins=lua
NodeName=n[1-{nodes}] CPUs=4 RealMemory=1000
PartitionName=batch Nodes=n[1-{nodes}] Default=YES MaxTime={hours}:00:00
PartitionName=closing Nodes=n1 State={state}
{more}
"""
COURSE = """ReservationName=course StartTime=1790086400 EndTime=1790172800 Duration=1-00:00:00
   Nodes=n1 NodeCnt=1 CoreCnt=4 Features=(null) PartitionName=(null) Flags=SPEC_NODES
   Users=ann Groups=(null) Accounts=(null) Licenses=(null) State=INACTIVE
"""
POLICY = """
function slurm_job_submit(job)
    if job.name == "{}" or job.name == "never" then
        slurm.log_user("no such work here")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def stranded(report):
    return {(job, one.state): one for one in report.stranded for job in one.jobs}


def test_the_report_lists_the_stranded_jobs_and_tells_each_cause_once(make_site, slurm):
    was = CONF.format(nodes=3, hours=10, state="UP", more="PartitionName=gone Nodes=n1")
    now = CONF.format(nodes=2, hours=4, state="DRAIN", more="")
    queue = [
        record(1, JobState="RUNNING", NodeList="n3"),
        record(2, JobState="RUNNING", NodeList="n1", TimeLimit="08:00:00"),
        record(3, "bob", TimeLimit="08:00:00", Reason="JobHeldUser"),
        record(4, "bob", Dependency="afterok:3(unfulfilled)"),
        record(5, Partition="batch,closing", TimeLimit="08:00:00"),
        record(6, Partition="batch,gone"),
        record(7, Partition="closing"),
        record(8, HetJobId=8, HetJobOffset=0),
        record(9, HetJobId=8, HetJobOffset=1, NumNodes="3-3", NumTasks=3),
        record(10, ArrayJobId=10, ArrayTaskId="4-9", TimeLimit="05:00:00"),
        record(11, Dependency="afterany:1(unfulfilled)").replace("JobName=run", "JobName=mine"),
        record(12, Reservation="course", TimeLimit="08:00:00"),
        record(13, Reservation="course"),
    ]
    history = [
        row(20, time="06:00:00"),
        row(21, "bob", time="07:30:00", tres="cpu=2,mem=300M,node=1"),
        row(22, time="10:00:00"),
        row(23, JobName="mine"),
        row(24, JobName="never"),
        row(25, partition="closing"),
        row(26, time="12:00:00"),
        row(27, SubmitLine="srun"),
        *(row(f"30_{task}", time="05:00:00") for task in range(3)),
        row(40, State="CANCELLED by 1", AllocTRES=""),
        "41|cut short",
    ]
    old = capture_of(
        make_site(was, {"job_submit.lua": POLICY.format("never")}),
        queue,
        history,
        {"reservations.txt": COURSE},
    )
    new = make_site(now, {"job_submit.lua": POLICY.format("mine")})
    report = rehearse(new, against=old, slurm=slurm, max_nodes=1)
    found = stranded(report)
    pending = ["3", "4", "6", "8+0", "8+1", "10_[4-9]", "12"]
    past = ["20", "21", "22", "23", "25", "30_0", "30_1", "30_2"]
    expected = {("1", "running"), *((j, "pending") for j in pending), *((j, "past") for j in past)}
    assert found.keys() == expected, str(report)
    # Its limit is the partition's, so its user may have given none.
    assert [job for (job, _), one in found.items() if not one.sure] == ["22"]

    subjects = [cause.subject for cause in report.causes]
    assert len(set(subjects)) == len(subjects)
    assert {subject for one in report.stranded for subject in one.causes} <= set(subjects)
    assert not [subject for subject in subjects if subject.startswith("captured jobs in p")][1:]
    (limit,) = found["20", "past"].causes
    assert "MaxTime" in limit and found["4", "pending"].causes == (limit,)
    doubts = [cause.subject for cause in report.causes if cause.kind == "untried"]
    assert "rows of the capture's jobs.txt that cannot be read" in doubts
    assert "captured jobs in partition batch that the old side does not take again" in doubts

    data = json.loads(json.dumps(report.to_json()))
    assert {(job, one["state"]) for one in data["stranded"] for job in one["jobs"]} == expected
    counts = data["captured_jobs"]
    assert (counts["queue"], counts["history"], counts["stranded"]) == (13, 11, 16)
    assert (counts["not_running"], counts["not_known"]) == (1, 1)
    assert counts["left_out"] == {"never started": 1, "cannot be read": 1}
    assert "30_0 30_1 30_2" in report.to_html() and "running 1: ended" in str(report)


VARIED = """ClusterName=c
SlurmctldHost=head
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
GresTypes=gpu
JobSubmitPlugins=lua
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
NodeName=n[1-{0}] Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=4000 Features=thin
NodeName=f[1-2] CPUs=16 RealMemory={1} Features=fat
NodeName=g[1-2] CPUs=8 RealMemory=4000 Gres=gpu:{2}
PartitionName=batch Nodes=n[1-{0}],f[1-2] Default=YES MaxTime={3} MaxNodes=4
PartitionName=gpu Nodes=g[1-2] MaxTime=600 AllowAccounts={4}
PartitionName=whole Nodes=n[1-{0}] OverSubscribe=EXCLUSIVE QOS=capped
"""
ROUTING = """
function slurm_job_submit(job)
    if job.qos == "long" and job.time_limit < 60 then job.qos = "normal" end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
ACCOUNTS = """Cluster - 'c':QOS='normal,long'
Parent - 'root'
Account - 'a':GrpTRES=cpu={}
Account - 'b':MaxWallDurationPerJob=200
Parent - 'a'
User - 'ann':DefaultAccount='a'
User - 'cy':DefaultAccount='a':MaxTRESMinsPerJob=cpu={}
Parent - 'b'
User - 'bob':DefaultAccount='b'
"""
QOS = "Name|MaxWall|MaxTRES\nnormal||\nlong|{}|\ncapped||cpu={}\n"


def varied_history(count):
    rng = random.Random(7)
    for job in range(1, count + 1):
        user, account = rng.choice([("ann", "a"), ("cy", "a"), ("bob", "b")])
        partition = rng.choice(["batch", "batch", "gpu", "whole"])
        nodes, cpus = rng.choice([1, 1, 1, 1, 2, 2, 3]), rng.choice([1, 1, 2, 2, 4, 8, 12])
        tres = f"cpu={nodes * cpus},mem={nodes * rng.choice([200, 900, 3000, 7000])}M,node={nodes}"
        tres += f",gres/gpu={nodes * rng.randint(1, 3)}" if partition == "gpu" else ""
        minutes = rng.choice([10, 30, 50, 100, 250, 400])
        more = {"Account": account, "QOS": rng.choice(["normal", "long"])}
        features = rng.choice(["", "", "", "fat", "thin|fat"])
        more["Constraints"] = features if partition == "batch" else ""
        yield row(job, user, partition, f"{minutes // 60:02}:{minutes % 60:02}:00", tres, **more)


@pytest.mark.slow
def test_a_few_requests_give_the_answer_of_sending_every_job(make_site, slurm, monkeypatch):
    def site(sizes, limits):
        files = {"job_submit.lua": ROUTING}
        files["gres.conf"] = f"NodeName=g[1-2] Name=gpu File=/dev/nvidia[0-{sizes[2] - 1}]"
        exports = {"accounts.cfg": ACCOUNTS.format(*limits[:2]), "qos.txt": QOS.format(*limits[2:])}
        return make_site(VARIED.format(*sizes), files), exports

    folder, exports = site((4, 8000, 4, 500, "a,b"), (30, 3000, "10:00:00", 24))
    old = capture_of(folder, history=varied_history(400), files=exports)
    new, exports = site((2, 6000, 4, 300, "a"), (20, 1000, "", 8))
    for name, text in exports.items():
        (new.parent / name).write_text(text)
    given = {"accounts": new.parent / "accounts.cfg", "qos": new.parent / "qos.txt"}
    reduced = rehearse(new, against=old, slurm=slurm, max_nodes=1, **given)

    real, numbers = grounds.Weigher.grounds, itertools.count()
    monkeypatch.setattr(
        grounds.Weigher, "grounds", lambda *given: real(*given)._replace(number=next(numbers))
    )
    whole = rehearse(new, against=old, slurm=slurm, max_nodes=1, **given)
    fates = [{job: (e.fate, e.sure) for job, e in stranded(r).items()} for r in (reduced, whole)]
    assert fates[0] == fates[1] and len(fates[0]) > 50
    assert reduced.captured_jobs.requests < whole.captured_jobs.requests
