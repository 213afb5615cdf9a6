"""What a replay's nodes and sbatch do in place of slurmd's and a user's own, on each release."""

import pytest
from by_hand import HEAD, START, job, late, write

import slurmbed

pytestmark = [pytest.mark.slow, pytest.mark.needs("accounting")]

# More nodes than register at one time.
CONF = f"""{HEAD}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=qos
PreemptType=preempt/qos
PreemptMode=REQUEUE
MaxJobCount=20
KillWait=300
NodeName=grace,unused,wide[1-40] CPUs=1
PartitionName=grace Nodes=grace
PartitionName=wide Nodes=wide[1-40]
"""
QOS = "Name|Preempt|GraceTime\nspare||00:05:00\nboss|spare|\n"
CROWD = range(100, 121)
JOBS = [
    job(1, 0, 500, partition="grace", qos="spare"),
    job(2, 300, 400, partition="grace", qos="boss"),
    job(3, 0, 5000, limit=10, nodes=40, partition="wide"),
    job(4, 100, 100, nodes=40, partition="wide"),
    *(job(id, 3000, 100, partition="wide") for id in CROWD),
    job(200, 4000, 100, partition="wide"),
]


@pytest.fixture(scope="module", params=["22.05", "24.11", "26.05"])
def report(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    (folder / "slurm.conf").write_text(CONF)
    (folder / "qos").write_text(QOS)
    workload = write(folder / "jobs", JOBS)
    return slurmbed.replay(folder, workload, qos=folder / "qos", slurm=request.param)


def find(report, id):
    return next(each for each in report.jobs if each.id == str(id))


def test_a_job_that_ends_in_its_grace_time_fares_as_on_a_real_node(report):
    assert late(report, {2: 500}) == {}
    # 22.05 requeues only a job that outlasts its grace.
    runs = 1 if report.site.slurm.startswith("22") else 2
    assert (find(report, 1).fate, find(report, 1).runs) == ("completed", runs)


def test_every_node_of_a_killed_job_is_free_at_once(report):
    assert find(report, 3).fate == "timed out"
    assert late(report, {4: find(report, 3).end - START}) == {}


def test_a_full_controller_refuses_a_job_and_takes_later_ones(report):
    # Older releases take one job less than MaxJobCount.
    taken = 20 if report.site.slurm.startswith("26") else 19
    fates = [find(report, id).fate for id in CROWD]
    assert fates == ["completed"] * taken + ["refused"] * (len(CROWD) - taken)
    assert late(report, {200: 4000}) == {}
