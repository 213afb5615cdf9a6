"""Capture a busy cluster, boot the capture, and compare all that Slurm shows of the two."""

import re
import shlex
from collections import Counter

import pytest

from slurmbed import Cluster
from slurmbed.actions.restore import await_nodes, controllers_stopped
from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.model.build import BUILT_IN, DEFAULT
from slurmbed.sites.capture.run import capture
from slurmbed.sites.workload.asked import TEXTS
from slurmbed.sites.workload.queue import read_queue
from slurmbed.sites.workload.reading import Tally
from slurmbed.slurm_text import records
from slurmbed_images.protocol import Script

DATABASE = """
add qos short,long,scavenge
modify qos short set priority=50 maxwall=60 maxjobspu=1 maxsubmitjobspu=9 usagefactor=600
modify qos short set flags=DenyOnLimit,NoDecay gracetime=30 description="Quick jobs"
modify qos long set maxtrespu=gres/gpu:a100=1,cpu=8 grptresmins=cpu=900000 grpwall=9000
modify qos long set preempt=scavenge limitfactor=2 mintres=cpu=1 maxjobsaccruepu=4 maxjobspa=7
modify qos scavenge set preemptmode=cancel preemptexempttime=5 usagethreshold=0.5 minpriothresh=3
modify qos normal set usagefactor=90
add account science fairshare=60 description="Natural science" organization=faculty grpjobs=20
add account physics parent=science fairshare=3 grptres=gres/gpu:a100=2,cpu=12 qos=normal,short,long
add account chem parent=science fairshare=1 maxwall=2-0 grptresmins=cpu=500000 priority=5
add account guests parent=chem fairshare=parent maxjobs=3
add user ann account=physics defaultqos=long maxtres=gres/gpu:a100=1 fairshare=4
add user ann account=chem partition=lab maxjobs=2
add user bob account=chem qos=normal,short adminlevel=operator maxsubmitjobs=10
add user cy,dee,eve@ad.example.org,user1 account=guests
add coordinator account=science names=ann
add resource ansys type=license server=flex description=cfd count=10 cluster=busy percentallowed=50
"""
BUSY = {
    "nodes": [
        {"count": 7, "cpus": 2, "memory": 2000, "features": "fast"},
        {"count": 1, "prefix": "g", "cpus": 4, "memory": 4000, "gpus": 2, "gpu_type": "a100"},
    ],
    "light": True,
    "partitions": [
        {"name": "batch", "nodes": "n[1-7]", "default": True, "conf": {"MaxTime": "2-0"}},
        {"name": "lab", "nodes": "n[1-2]", "conf": {"AllowGroups": "chemists", "QOS": "scavenge"}},
        {"name": "gpu", "nodes": "g1", "conf": {"AllowAccounts": "physics"}},
        {"name": "old", "nodes": "n6"},
    ],
    "users": [
        {"name": "ann", "uid": 2001, "groups": "chemists"},
        {"name": "bob", "uid": 2002, "groups": "chemists,course"},
        {"name": "cy", "uid": 2003, "groups": "course"},
        "dee",
        "eve@ad.example.org",
    ],
    "conf": {
        "ClusterName": "busy",
        "AccountingStorageEnforce": "associations,limits,qos",
        "AccountingStorageTRES": "gres/gpu,gres/gpu:a100,license/matlab",
        "Licenses": "matlab:3",
        "DefMemPerCPU": 500,
        # With 2, a node that answers would not stay down.
        "ReturnToService": 1,
        "PriorityType": "priority/multifactor",
        "PriorityWeightFairshare": 10000,
        "PriorityWeightQOS": 1000,
        # Usage stands still while the two clusters are compared.
        "PriorityCalcPeriod": 60,
        "PriorityDecayHalfLife": 0,
        "PriorityUsageResetPeriod": "NONE",
    },
    "accounting": {
        "enroll": False,
        "before": DATABASE.split("\n")[1:2],
        "after": DATABASE.split("\n")[2:-1],
    },
}
PAST_JOBS = {"ann": "-p gpu --gres=gpu:a100:1", "bob": "-q short -n2 -L matlab", "dee": "-N2"}
# The usage of a user who has gone stays with the account.
LEAVER = "sacctmgr -i delete user dee"
TODAY = """
set -e
reserve() { scontrol create ReservationName="$@"; }
reserve floating StartTime=now+20days Duration=60 Nodes=g1 Users=ann Flags=TIME_FLOAT,OVERLAP
reserve active StartTime=now Duration=300 Nodes=n2 Groups=course Flags=NO_HOLD_JOBS_AFTER_END
reserve cores StartTime=now Duration=300 Nodes=n3 CoreCnt=1 Accounts=physics
reserve nightly StartTime=now+6hours Duration=60 Nodes=n[3-4] Users=-cy Flags=DAILY
reserve first StartTime=now+2days Duration=60 NodeCnt=2 Users=ann Flags=REPLACE_DOWN
reserve second StartTime=now+2days Duration=60 NodeCnt=1 Accounts=guests MaxStartDelay=10
scontrol delete ReservationName=first
reserve spare StartTime=now+4days Duration=60 NodeCnt=1 Users=ann Flags=REPLACE_DOWN
reserve service StartTime=now+10days Duration=600 Nodes=ALL Users=root Flags=MAINT,IGNORE_JOBS
reserve licences StartTime=now Duration=300 Licenses=matlab:1 Users=ann Flags=LICENSE_ONLY
scontrol update NodeName=n5 State=DRAIN Reason="bad disk, see ticket=7 'urgent'"
scontrol update NodeName=n6 State=DOWN Reason="no power" Comment="rack 4"
scontrol update NodeName=n7 State=DOWN Reason="Not responding"
scontrol update PartitionName=old State=DRAIN
"""
# Each with its user, and its state and reason.
QUEUE = [
    ("ann", "-p gpu --gres=gpu:a100:1 -c2 -J train --comment=grant-7", "RUNNING None"),
    ("bob", "-q short -n2 -N1 --mem=1G -L matlab:2,ansys@flex:1", "RUNNING None"),
    ("cy", "--reservation=active -C fast", "RUNNING None"),
    ("ann", "-p gpu --gres=gpu:a100:1", "PENDING QOSMaxGRESPerUser"),
    ("bob", "-q short --mem-per-cpu=100", "PENDING QOSMaxJobsPerUserLimit"),
    ("eve@ad.example.org", "-L matlab:2", "PENDING Licenses"),
    ("ann", "--reservation=nightly", "PENDING Reservation"),
]

_LIMITS = (
    "GrpJobs,GrpJobsAccrue,GrpSubmit,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpWall,MaxTRES,"
    "MaxTRESPerNode,MaxTRESMins,MaxWall,MinPrioThreshold,Priority"
)
# The records of `scontrol show`, by the key that starts each.
RECORDS = {
    "nodes": "NodeName",
    "partitions": "PartitionName",
    "reservations": "ReservationName",
    "licenses": "LicenseName",
    "jobs": "JobId",
}
TABLES = [
    "sacctmgr -P show associations format=Cluster,Account,User,Partition,ParentName,Fairshare,"
    f"QOS,DefaultQOS,MaxJobs,MaxJobsAccrue,MaxSubmit,{_LIMITS}",
    "sacctmgr -P show accounts withcoord",
    "sacctmgr -P show users withcoord",
    "sacctmgr -P show clusters format=Cluster,ControlPort,RPC,Share,MaxJobs,QOS,DefaultQOS",
    "sacctmgr -P show qos",
    f"sacctmgr -P show qos format=Name,Description,LimitFactor,MaxJobsAccruePU,{_LIMITS}",
    "sacctmgr -P show resource withclusters",
    "sacctmgr -P show tres format=Type,Name",
    "sshare -P -a -l -m",
    "sshare -P -a -m -o Account,User,Partition,GrpTRESRaw",
]
LEFT_OUT = {
    # Times. A reservation that is active can be made only for the time that it has left.
    *("BOOT_TIME", "BootTime", "SlurmdStartTime", "LastBusyTime", "LastUpdate", "StartTime"),
    *("EndTime", "Duration", "SubmitTime", "EligibleTime", "AccrueTime", "LastSchedEval"),
    *("RunTime", "TRESRunMins"),
    # Ids, and what is named after one.
    *("NEXT_JOB_ID", "JobId", "AllocNode:Sid", "StdOut", "StdErr", "SLUID"),
    # A capture takes no command line, as one can hold a password.
    "SubmitLine",
    # What the machine is doing, and which of the two schedulers came by first.
    *("CPULoad", "FreeMem", "Scheduler"),
}


def shown(cluster):
    """Return each value that Slurm shows, by its command, its record and its field."""
    commands = [f"scontrol -a show {kind}" for kind in ("config", *RECORDS)]
    commands += ["scontrol -o show assoc_mgr flags=qos", *TABLES]
    script = "; echo ====; ".join(commands)
    done = cluster.run(f"set -e; {script}", user="root", check=True)
    config, *texts = done.stdout.split("====\n")
    found = {"config": [records.config(config)]}
    for (kind, first), text in zip(RECORDS.items(), texts, strict=False):
        # A reason ends in the time at which it was given.
        text = re.sub(r"@[\dT:-]+\]$", "]", text, flags=re.MULTILINE)
        found[kind] = records.blocks(re.sub(f"\n(?={first}=)", "\n\n", text), first)
    found["jobs"] = [job for job in found["jobs"] if job["JobState"] in ("RUNNING", "PENDING")]
    usage = re.findall(r"QOS=(\w+).* UsageRaw=(\S+).* GrpWall=(\S+).* GrpTRESMins=(\S+)", texts[5])
    found["QOS usage"] = [dict(enumerate(row)) for row in usage]
    found |= {command: records.table(text) for command, text in zip(TABLES, texts[6:], strict=True)}
    values = {}
    for kind, rows in found.items():
        kept = [{key: row[key] for key in row if key not in LEFT_OUT} for row in rows]
        # The database lists rows as they were added.
        ordered = kept if kind == "jobs" else sorted(kept, key=lambda row: [*row.values()][:4])
        for place, row in enumerate(ordered):
            values |= {(kind, place, key): value for key, value in row.items()}
    return values


def await_no_difference(old, cluster):
    def probe():
        new = shown(cluster)
        keys = (key for key in {**old, **new} if old.get(key) != new.get(key))
        found = [f"{key}: {old.get(key)!r} became {new.get(key)!r}" for key in keys]
        return NotYet("\n".join(found)) if found else None

    wait_for("the booted capture to show the same", probe, 60)


def await_reservations(cluster):
    """Wait for the passes in which 22.05 marks reserved nodes, and lists reserved cores."""

    def probe():
        text = cluster.run("scontrol show node n2; scontrol show reservation cores").stdout
        return None if "+RESERVED" in text and "CoreIDs" in text else NotYet(text)

    wait_for("the reservations to show", probe, 60)


def submit(cluster, requests):
    """Submit the jobs of QUEUE one by one, each until it is as that says."""
    for (user, options), (*_, wanted) in zip(requests, QUEUE, strict=True):
        job = cluster.sbatch("#!/bin/sh\nexec sleep 3000\n", *options, user=user)

        def probe(job=job, wanted=wanted):
            now = cluster.run(["squeue", "-ho", "%T %r", "-j", str(job.id)]).stdout.strip()
            return None if now == wanted else NotYet(now)

        wait_for(f"job {job.id} to be {wanted}", probe, 60)


@pytest.fixture(
    params=[
        None,
        *(pytest.param(name, marks=pytest.mark.slow) for name in BUILT_IN if name != DEFAULT),
    ]
)
def release(request, slurm):
    return request.param or slurm


def test_a_booted_capture_shows_what_the_cluster_showed(release, tmp_path):
    handle = Handle.of({**BUSY, "slurm": release})
    with over(handle) as site:
        script = "#!/bin/sh\nsleep 1\n"
        past = [site.sbatch(script, "-t5", *v.split(), user=k) for k, v in PAST_JOBS.items()]
        assert [job.wait().state for job in past] == ["COMPLETED"] * len(past)
        # slurmdbd keeps a user until it has heard of the end of their jobs.
        site.host("controller").run([Script.AWAIT_RECORDS], user="root", check=True)
        site.run(LEAVER, user="root", check=True)
        # Fair share factors are worked out at a start, and then once a PriorityCalcPeriod.
        with controllers_stopped(handle.deployment):
            pass
        await_nodes(handle.deployment)
        site.host("n7").stop_daemon("slurmd")
        site.node("n7").wait("NOT_RESPONDING")
        site.run(TODAY, user="root", check=True)
        submit(site, [(user, ["-t30", *shlex.split(options)]) for user, options, _ in QUEUE])
        await_reservations(site)
        taken = capture(tmp_path / "capture", name=site.name)
        original = shown(site)
    states = [value for key, value in original.items() if key[::2] == ("nodes", "State")]
    assert states[-3:] == ["IDLE+DRAIN", "DOWN", "DOWN+NOT_RESPONDING"]
    kinds = Counter(kind for kind, _ in {key[:2] for key in original})
    assert [kinds[kind] for kind in ("reservations", "licenses", "jobs")] == [8, 2, len(QUEUE)]
    assert kinds["QOS usage"] == 4
    assert sum(key[2] == "RawUsage" and value != "0" for key, value in original.items()) >= 6

    queue = read_queue(taken.file("queue.txt").read_text(), Tally(taken.path), TEXTS)
    requests = [(job.asked.user, job.asked.options) for job in queue]
    chosen = {} if release in BUILT_IN else {"slurm": release}
    with Cluster(site=taken.path, light=True, **chosen) as booted:
        assert booted.jobs() == []
        submit(booted, requests)
        await_no_difference(original, booted)

        undo = "scontrol delete ReservationName=service; scontrol update NodeName=n5 State=RESUME"
        undo += "; sacctmgr -i modify user bob account=chem set RawUsage=0"
        booted.run(f"set -e; {undo}", user="root", check=True)
        booted.reset()
        submit(booted, requests)
        await_no_difference(original, booted)
