"""The documented export, of a real cluster on which jobs ran again in each way that Slurm has."""

import pytest

import slurmbed
from slurmbed.sites.workload import read_workload
from slurmbed.sites.workload.columns import COMMAND

pytestmark = [pytest.mark.slow, pytest.mark.needs("accounting")]

CONF = {
    "PreemptType": "preempt/partition_prio",
    "PreemptMode": "REQUEUE",
    "RequeueExit": 9,
    "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
}
PARTITIONS = [
    {"name": "low", "conf": {"PriorityTier": 1}},
    {"name": "high", "conf": {"PriorityTier": 2}},
]
WHOLE = "--partition=low", "--exclusive"
SQUARES = [n * n for n in range(2, 31)]


def test_the_export_tells_each_job_and_each_of_its_runs(tmp_path, slurm):
    options = {"conf": CONF, "partitions": PARTITIONS, "features": ["accounting"]}
    with slurmbed.Cluster(2, defaults=False, slurm=slurm, **options) as cluster:
        one = cluster.nodes[0]

        def root(command):
            cluster.run(command, user="root", check=True)

        def run_again(job):
            # A requeued job would wait for two minutes. slurmd refuses it in the second of its end.
            job.wait("PENDING")
            stored = f"sacct -X -D -n -j {job.id} -o State | grep -q PENDING"
            root(f"until {stored}; do sleep 1; done")
            root(f"scontrol update job={job.id} StartTime=now+3")
            job.wait("RUNNING")

        def submit(script, *options):
            return cluster.sbatch(f"#!/bin/sh\n{script}", *options)

        def start(script):
            (job := submit(script, *WHOLE, f"--nodelist={one}")).wait("RUNNING")
            return job

        preempted = start("sleep 600")
        submit("true", "-p", "high", "--exclusive", "-w", one).wait("COMPLETED")
        run_again(preempted)
        root(f"scancel {preempted.id}")
        failed = start("sleep 600")
        root(f"scontrol update node={one} state=down reason=test")
        root(f"scontrol update node={one} state=resume")
        run_again(failed)
        root(f"scancel {failed.id}")
        requeued = start("sleep 600")
        root(f"scontrol requeue {requeued.id}")
        run_again(requeued)
        root(f"scancel {requeued.id}")
        exited = submit('[ "$SLURM_RESTART_COUNT" ] || exit 9; sleep 600', *WHOLE)
        root(f"until scontrol show job {exited.id} | grep -q Restarts=1; do sleep 1; done")
        run_again(exited)
        wrap = "--wrap 'true | cat\necho a|cat'"
        line = f"sbatch --parsable -J 'a|b' -d afterany:{exited.id} {wrap}"
        follower = cluster.run(line, check=True).stdout.strip()
        root(f"scancel {exited.id}")
        cluster.job(follower).wait("COMPLETED")
        tasks = ",".join(map(str, [1, *SQUARES]))
        array = submit("sleep 600", *WHOLE, f"--array={tasks}%5")
        waiting = submit("true", *WHOLE, "--nodes=2")
        # The database learns a moment later that two tasks have left the range.
        listed = "sacct -X -n -P -o JobID"
        stored = f"{listed} | grep -qF '_[9,' && {listed} | grep -qx {waiting.id}"
        export = cluster.run(f"until {stored}; do sleep 1; done; sleep 1; {COMMAND}", check=True)
    (path := tmp_path / "jobs.txt").write_text(export.stdout)
    found = read_workload(path, outages_known=True)
    jobs = {job.id: job for job in found.jobs}
    calls = {call.jobs[0].id: call for call in found.submissions}

    assert found.left_out == {}
    assert [len(jobs[str(job.id)].earlier) for job in (preempted, failed)] == [1, 1]
    for job in (requeued, exited):
        assert calls[f"{job.id}@2"].after == (("afterany", str(job.id), 0),)
    assert jobs[follower].name == "a|b"
    assert calls[follower].after[0].on == f"{exited.id}@2"
    throttled = calls[f"{array.id}_1"]
    assert (throttled.throttle, [job.task for job in throttled.jobs]) == (5, [1, *SQUARES])
    assert jobs[str(waiting.id)].withdrawn == found.period[1]
    assert (jobs[str(requeued.id)].nodes, jobs[str(requeued.id)].group != "") == (one, True)
