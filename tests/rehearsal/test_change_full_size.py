"""`--full-size` runs every node of a site."""

import pytest

from slurmbed import SpecError, rehearse

HEAD = "ClusterName=c\nSlurmctldHost=ctl\nSelectType=select/cons_tres\n"


def test_a_fault_on_a_node_that_the_model_leaves_out_is_found(make_site, slurm):
    conf = f"""{HEAD}
ProctrackType=proctrack/linuxproc
SchedulerParameters=bf_interval=-1
MaxArraySize=0
GresTypes=gpu
NodeName=w[1-7]
NodeName=g1 Gres=gpu:2
NodeName=off State=DOWN
PartitionName=p Nodes=ALL Default=YES MaxNodes=4
"""
    site = make_site(conf, {"gres.conf": "NodeName=g1 Name=gpu File=/dev/nvidia0"})
    report = rehearse(site, slurm=slurm, max_nodes=1, full_size=True)
    assert (len(report.nodes), report.site_nodes, report.ready) == (8, 9, False)
    (error,) = (each for each in report.findings if each.severity == "error")
    assert error.line == 10 and "node g1 went" in error.message
    checks = {each.name: (each.outcome, each.detail) for each in report.checks}
    assert checks["every node"] == ("passed", "a task ran on each of 7, in steps of up to 4 nodes")
    assert checks["multi-node step"][0] == "passed"
    assert not any("jobs on the others" in each for each in report.unrehearsed)


@pytest.mark.slow
def test_steps_narrow_to_the_limits_and_cgroups_run_on_the_model(make_site, slurm, tmp_path):
    conf = f"""{HEAD}
ProctrackType=proctrack/cgroup
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=associations,limits,qos
NodeName=w[1-9] RealMemory=1000
NodeName=idle RealMemory=1000
PartitionName=p Nodes=w[1-9] Default=YES
"""
    site = make_site(conf, {"cgroup.conf": "ConstrainRAMSpace=yes"})
    (tmp_path / "qos.txt").write_text("Name|MaxTRESPU\nnormal|node=3\n")
    options = {"qos": tmp_path / "qos.txt", "max_nodes": 2, "full_size": True, "strict": True}
    report = rehearse(site, slurm=slurm, **options)
    assert [each.name for each in report.checks if each.outcome == "failed"] == ["strict"]
    assert ("memory limit", "passed") in [(each.name, each.outcome) for each in report.checks]
    assert report.unrehearsed[-1] == "every node: no partition that works runs a job on idle"
    assert any("only the scale model had cgroups" in each.message for each in report.adapted)


def test_a_site_that_is_too_large_is_refused(make_site):
    site = make_site(HEAD + "NodeName=w[1-10001]\nPartitionName=p Nodes=ALL")
    with pytest.raises(SpecError, match="at most 10,000 nodes, and the site has 10,001"):
        rehearse(site, full_size=True)
