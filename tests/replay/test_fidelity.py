"""A replay does what a cluster does in real time, however busy the machine is."""

import contextlib
import os
import random
import subprocess
import sys

import pytest
from by_hand import HEAD, job, write

import slurmbed
from slurmbed.sites.workload.columns import COMMAND

pytestmark = [pytest.mark.slow, pytest.mark.needs("accounting")]

CONF = {
    "PriorityType": "priority/multifactor",
    "PriorityWeightPartition": 100_000,
    "SchedulerParameters": "bf_interval=10",
}
SITE = f"""{HEAD}
AccountingStorageType=accounting_storage/slurmdbd
PriorityType=priority/multifactor
PriorityWeightPartition=100000
PriorityWeightFairshare=100000
NodeName=n[1-8] CPUs=1
PartitionName=humble Nodes=ALL PriorityJobFactor=1 Default=YES
PartitionName=proud Nodes=ALL PriorityJobFactor=10
"""
# The seconds since the job before, the seconds that it runs, and sbatch's options.
LIVE = [
    (0, 60, "-N2 -t2"),
    (5, 20, "-N3 -t2"),
    (5, 10, "-N1 -t1"),
    (5, 50, "-N1 -t5"),
    (5, 15, "-N3 -t1 -p proud"),
    (5, 15, "-N3 -t1"),
    (5, 10, "-N2 -t10"),
    (90, 10, "-N1 -t1"),
]


def order(jobs, start):
    return [int(each.id) for each in sorted(jobs, key=start)]


def test_a_run_in_real_time_has_the_same_order_of_starts(tmp_path, slurm):
    partitions = [
        {"name": name, "conf": {"PriorityJobFactor": factor}}
        for name, factor in (("humble", 1), ("proud", 10))
    ]
    options = {"conf": CONF, "partitions": partitions, "features": ["accounting"]}
    with slurmbed.Cluster(3, defaults=False, slurm=slurm, **options) as cluster:
        cluster.host("controller").get("/etc/slurm", site := tmp_path / "site")
        line = "sleep {0}; sbatch --exclusive {2} --wrap 'sleep {1}'"
        lines = (line.format(*each) for each in LIVE)
        cluster.run("\n".join(["set -e", *lines]), timeout=600, check=True)
        for each in cluster.jobs():
            each.wait("COMPLETED", timeout=600)
        stored = "until ! sacct -X -n -o State | grep -qv COMPLETED; do sleep 1; done"
        (tmp_path / "jobs").write_text(cluster.run(f"{stored}; {COMMAND}", check=True).stdout)
    jobs = slurmbed.replay(site, tmp_path / "jobs", slurm=slurm).jobs
    print([(each.id, each.recorded_wait, each.wait) for each in jobs])
    assert order(jobs, lambda each: each.eligible + each.recorded_wait) == [1, 3, 5, 2, 4, 8, 6, 7]
    assert order(jobs, lambda each: each.start) == [1, 3, 5, 2, 4, 8, 6, 7]


@contextlib.contextmanager
def busy_processes(count):
    processes = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for each in processes:
            each.kill()
            each.wait()


def test_a_loaded_machine_gives_the_same_starts(make_site, tmp_path, slurm):
    chance = random.Random(1)
    site = make_site(SITE)
    rows = [
        job(
            number,
            chance.randrange(20_000),
            seconds := chance.randrange(2000),
            limit=1 + seconds * chance.randint(1, 3) // 60,
            nodes=chance.choice([1, 1, 2, 4, 7]),
            user=f"user{chance.randint(1, 4)}",
            partition=chance.choice(["humble", "proud"]),
        )
        for number in range(1, 61)
    ]
    jobs = write(tmp_path / "jobs", rows)
    quiet = slurmbed.replay(site, jobs, slurm=slurm)
    with busy_processes(5 * os.cpu_count()):
        loaded = slurmbed.replay(site, jobs, slurm=slurm)
    print(quiet.site.real_seconds, loaded.site.real_seconds)
    assert quiet.overall.new["wait.median"] > 600
    assert loaded.jobs == quiet.jobs
