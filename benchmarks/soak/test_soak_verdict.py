"""A rehearsal's verdict does not depend on the machine's load."""

import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

RUNS, AT_ONCE = 30, 10
# slurmctld's threads race as it starts, and this priority plugin's needs its database.
SITE = """ClusterName=soak
SlurmctldHost=head
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=db
PriorityType=priority/multifactor
PriorityFlags=NO_FAIR_TREE
PriorityWeightFairshare=100
NodeName=n1 CPUs=2 RealMemory=2000
PartitionName=all Nodes=n1 Default=YES
"""
# Without accounting, slurmctld's answer to a job's move to another partition depends on a race.
WITHOUT_ACCOUNTING = """ClusterName=soak
SlurmctldHost=head
SelectType=select/cons_tres
NodeName=a1 CPUs=4 RealMemory=1000
NodeName=b1 CPUs=8 RealMemory=2000
PartitionName=small Nodes=a1 Default=YES
PartitionName=all Nodes=a1,b1
"""


def test_30_rehearsals_that_load_the_machine_give_one_report(tmp_path):
    (tmp_path / "slurm.conf").write_text(SITE)

    def rehearse(_):
        argv = [sys.executable, "-m", "slurmbed", "rehearse", tmp_path, "--json"]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=1200)
        return done.stdout or done.stderr, os.getloadavg()[0]

    with ThreadPoolExecutor(AT_ONCE) as pool:
        outputs, loads = zip(*pool.map(rehearse, range(RUNS)), strict=True)
    print(f"the load reached {max(loads):.0f} on {os.cpu_count()} cores")
    assert len(Counter(outputs)) == 1, "\n".join(Counter(outputs))
    report = json.loads(outputs[0])
    assert report["ready"] and not report["findings"]


@pytest.mark.parametrize("slurm", ["22.05", "24.11", "26.05"])
def test_30_comparisons_of_a_site_with_itself_give_one_verdict(tmp_path, slurm):
    (tmp_path / "slurm.conf").write_text(WITHOUT_ACCOUNTING)

    def rehearse(_):
        options = ["--against", tmp_path, "--slurm", slurm]
        argv = [sys.executable, "-m", "slurmbed", "rehearse", tmp_path, *options]
        return subprocess.run(argv, capture_output=True, text=True, timeout=1200)

    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(rehearse, range(RUNS)))
    assert [run.stdout + run.stderr for run in runs if run.returncode] == []
