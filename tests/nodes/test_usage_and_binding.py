"""What Slurm does to an ordinary user's processes on a node without cgroups."""

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.base.waiting import NotYet, wait_for

# Holds 100 MB, and uses two seconds of processor time.
WORK = """#!/bin/sh
srun python3 -c 'import time
held = b"x" * (100 << 20)
while time.process_time() < 2.5: pass
time.sleep(600)'
"""
LARGE = {"Sockets": 2, "CoresPerSocket": 64, "ThreadsPerCore": 2}


@pytest.fixture(scope="module")
def cluster(slurm):
    conf = {
        "TaskPlugin": "task/affinity",
        "JobAcctGatherType": "jobacct_gather/linux",
        "JobAcctGatherFrequency": "task=1",
        "JobAcctGatherParams": "OverMemoryKill",
        "PropagatePrioProcess": True,
        "JobRequeue": False,
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
    }
    with Cluster([{"conf": LARGE}], slurm=slurm, conf=conf, features=["accounting"]) as cluster:
        yield cluster


@pytest.mark.needs("accounting")
def test_memory_and_processor_time_are_measured(cluster):
    job = cluster.sbatch(WORK, "--mem=1000")

    def measured(command):
        argv = [command, "-nP", "--noconvert", f"-j{job.id}.0", "-oMaxRSS,AveCPU"]
        memory, _, time = cluster.run(argv).stdout.strip().partition("|")
        spent = time.partition(".")[0].removeprefix("00:00:").removeprefix("00:")
        return int(memory) >> 20 if spent == "02" else NotYet(f"{memory} {time}")

    while_running = wait_for("the step's usage", lambda: measured("sstat"), 60)
    job.cancel()
    assert 100 <= while_running < 130
    assert 100 <= wait_for("the step's record", lambda: measured("sacct"), 60) < 130


def test_a_job_over_its_memory_is_killed(cluster):
    job = cluster.sbatch(WORK, "--mem=50").wait()
    assert job.state != "COMPLETED"
    assert "exceeded memory limit" in job.output.lower()


def test_tasks_are_laid_out_on_the_claimed_cpus_and_bound_to_real_ones(cluster):
    show = "import os; print(*os.sched_getaffinity(0))"
    real = sorted(map(int, cluster.run(["python3", "-c", show], on="n1").stdout.split()))
    wanted = [0, 1, 130, 255]
    bind = f"--cpu-bind=verbose,map_cpu:{','.join(map(str, wanted))}"
    whole = ["salloc", "--exclusive", "srun", "--whole", "-l", "-n4", bind]
    done = cluster.run([*whole, "python3", "-c", show], check=True)
    bound = [cpu if cpu in real else real[cpu % len(real)] for cpu in wanted]
    assert sorted(done.stdout.splitlines()) == [f"{n}: {cpu}" for n, cpu in enumerate(bound)]
    assert f"mask 0x{1 << 130:x} set" in done.stderr
    each = cluster.run("srun -n12 --cpu-bind=threads nproc", check=True)
    assert each.stdout.split() == ["1"] * 12
    assert "CPUs=256 " in cluster.run("/usr/sbin/slurmd -C", on="n1").stdout


def test_a_priority_is_passed_on_and_a_switch_is_a_number(cluster):
    assert cluster.run("nice -n7 srun nice", check=True).stdout == "7\n"
    assert "JobRequeue=0\n" in cluster.host("controller").read("/etc/slurm/slurm.conf")


def test_no_host_may_mount(cluster):
    for host in cluster.hosts:
        assert cluster.run("mount -t tmpfs none /mnt", on=host, user="root").returncode == 32


def test_a_plugin_that_the_build_lacks_is_refused_before_the_boot(slurm):
    with pytest.raises(SpecError, match=r"MpiDefault=pmi3, but Slurm .* has no mpi_pmi3\.so"):
        Cluster(slurm=slurm, conf={"MpiDefault": "pmi3"}).start()
