"""A gres.conf that does not give a node the GPUs that slurm.conf lists."""

import pytest
from by_hand import HEAD, job, late, write

import slurmbed

pytestmark = pytest.mark.slow

CONF = f"""{HEAD}
GresTypes=gpu
NodeName=g1 CPUs=4 Gres=gpu:2
PartitionName=a Nodes=g1 Default=YES
"""
JOBS = [job(id, 0, 100, partition="a", more=",gres/gpu=2") for id in (1, 2)]


def test_gpus_without_files_are_those_of_the_node(make_site, tmp_path, slurm):
    site = make_site(CONF, {"gres.conf": "NodeName=g1 Name=gpu"})
    report = slurmbed.replay(site, write(tmp_path / "jobs", JOBS), slurm=slurm)
    assert late(report, {1: 0, 2: 100}) == {}
    assert [note for note in report.notes if "no File" in note]


def test_too_few_files_are_bad_input(make_site, tmp_path, slurm):
    site = make_site(CONF, {"gres.conf": "Name=gpu File=/dev/nvidia0"})
    with pytest.raises(slurmbed.SpecError, match=r"g1 is inval: gres/gpu count.*gres\.conf"):
        slurmbed.replay(site, write(tmp_path / "jobs", JOBS), slurm=slurm)
