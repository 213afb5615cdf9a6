"""With its short SlurmdTimeout, a cluster on a loaded machine sets only the silent node down."""

import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slurmbed import Cluster

BUSY_FOR_EACH_CORE = 5
ROUNDS = 3


@pytest.fixture
def load():
    count = BUSY_FOR_EACH_CORE * len(os.sched_getaffinity(0))
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    yield
    for process in busy:
        process.kill()
        process.wait()


def keep_running_steps(cluster, done):
    """Only on n3: a job's end is a sign of life, so this puts its pings out of step with n1's."""
    count = 0
    while not done.wait(count % 7):
        cluster.run("srun -w n3 -n8 true", check=True, timeout=300)
        count += 1
    return count


@pytest.mark.parametrize("fault", ["kill", "kill_daemon", "cut_off", "pause"])
def test_no_healthy_node_goes_down_under_load(load, fault):
    done = threading.Event()
    with Cluster() as cluster, ThreadPoolExecutor() as pool:
        job = cluster.sbatch("#!/bin/sh\nsleep infinity", "-w", "n1").wait("RUNNING")
        steps = pool.submit(keep_running_steps, cluster, done)
        try:
            for _ in range(ROUNDS):
                with getattr(cluster.host("n2"), fault)():
                    cluster.node("n2").wait("DOWN", timeout=300)
                cluster.node("n2").wait("IDLE")
        finally:
            done.set()
        assert steps.result() >= ROUNDS
        log = cluster.logs("controller", "slurmctld")
        assert re.findall(r"Nodes (\S+) not responding, setting DOWN", log) == ["n2"] * ROUNDS
        assert (job.state, job.restarts) == ("RUNNING", 0)


@pytest.mark.parametrize("nodes", [3, 32])
def test_no_node_goes_down_when_the_controller_returns_under_load(load, nodes):
    """slurmctld starts with the saved time of each node's last answer, which is long ago."""
    with Cluster(nodes, light=nodes > 3) as cluster:
        job = cluster.sbatch("#!/bin/sh\nsleep infinity", f"-N{nodes}").wait("RUNNING")
        settings = cluster.run("scontrol show config", check=True).stdout
        silence = int(re.search(r"SlurmdTimeout += (\d+)", settings)[1])
        for _ in range(ROUNDS):
            with cluster.host("controller").stop_daemon():
                time.sleep(silence + 1)
            # Two rounds of pings.
            time.sleep(silence)
            cluster.run("scontrol reconfigure", user="root", check=True, timeout=300)
        time.sleep(silence)
        assert "setting DOWN" not in cluster.logs("controller", "slurmctld")
        assert (job.state, job.restarts) == ("RUNNING", 0)
