"""A rehearsal finds a way to try each part of a site, or says that it could not tell."""

import pytest

from slurmbed import rehearse
from slurmbed.sites.rehearse.probing import stalls

HEAD = "ClusterName=c\nSlurmctldHost=ctl\nSelectType=select/cons_tres\n"
ONE = "NodeName=n1\nPartitionName=p Nodes=n1 Default=YES\n"
PLAIN = "MaxArraySize=0\nSchedulerType=sched/builtin\n"
POLICY = """
local function no(why) slurm.log_user(why) return slurm.ERROR end
function slurm_job_submit(job)
  if job.partition == "shut" then return no("ask the help desk") end
  if not string.match(job.work_dir, "^/scratch/.") then return no("work in /scratch/lab") end
  if not string.match(job.comment or "", "^proj%-%d+$") then return no("say what it is for") end
  return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def outcomes(report):
    return {check.name: check.outcome for check in report.checks}


def doubts(report):
    return [found.subject for found in report.findings if found.doubt == "untried"]


def test_a_way_in_is_found_and_further_rounds_run_what_the_budget_left_out(make_site, slurm):
    conf = f"""{HEAD}
JobSubmitPlugins=lua
TopologyPlugin=topology/tree
Prolog=/opt/site/prolog.sh
NodeName=a[1-2]
NodeName=b1 CPUs=2
NodeName=c1 CPUs=3
PartitionName=main Nodes=a[1-2],b1 Default=YES
PartitionName=shut Nodes=b1
PartitionName=admin Nodes=b1,c1 RootOnly=YES MaxNodes=1
"""
    islands = "SwitchName=left Nodes=a[1-2],c1\nSwitchName=right Nodes=b1"
    folder = make_site(conf, {"job_submit.lua": POLICY, "topology.conf": islands})
    report = rehearse(folder, slurm=slurm, max_nodes=3, job_options=["--output=/dev/null"])
    assert report.verdict == "could not tell", str(report)
    assert doubts(report) == [
        "Prolog=/opt/site/prolog.sh was not tried",
        "partition shut was not tried",
    ]
    assert [name for name, outcome in outcomes(report).items() if outcome != "passed"] == [
        "partition shut"
    ]
    assert {"partition admin", "multi-node step", "interactive step"} <= {*outcomes(report)}
    assert sorted(report.nodes) == ["a1", "a2", "b1", "c1"]


@pytest.mark.slow
def test_a_fault_of_a_shape_beyond_the_budget_is_found(make_site, slurm):
    nodes = "GresTypes=gpu\nNodeName=a1 Gres=gpu:2\nNodeName=b1 Gres=gpu:4\n"
    gres = {"gres.conf": "NodeName=a1,b1 Name=gpu File=/dev/nvidia[0-1]"}
    folder = make_site(f"{HEAD}{PLAIN}{nodes}PartitionName=p Nodes=ALL Default=YES", gres)
    report = rehearse(folder, slurm=slurm, max_nodes=1)
    (error,) = (found for found in report.findings if found.severity == "error")
    assert "node b1 went" in error.message and outcomes(report)["GPU job on a1"] == "passed"


@pytest.mark.slow
def test_a_qos_minimum_a_named_qos_and_a_typed_gpu_are_met(make_site, slurm, tmp_path):
    conf = f"""{HEAD}{PLAIN}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=db
AccountingStorageEnforce=associations,limits,qos
JobSubmitPlugins=lua
GresTypes=gpu
NodeName=n[1-4] CPUs=2
NodeName=g1 Gres=gpu:a100:1
PartitionName=long Nodes=n1,g1 Default=YES
PartitionName=wide Nodes=n[1-4] QOS=wide
"""
    lua = """
        function slurm_job_submit(job)
          if job.partition == "long" and job.qos ~= "week" then return slurm.ERROR end
          if job.tres_per_node and not job.tres_per_node:match("gpu:%a") then
            slurm.log_user("name the type of GPU")
            return slurm.ERROR
          end
          return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end
        """
    files = {"job_submit.lua": lua, "gres.conf": "NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia0"}
    (qos := tmp_path / "qos").write_text("Name|MinTRES\nnormal|\nweek|\nwide|node=3\n")
    report = rehearse(make_site(conf, files), slurm=slurm, qos=qos, max_nodes=3)
    assert report.ready, str(report)
    details = {check.name: check.detail for check in report.checks if check.outcome == "passed"}
    assert "--qos=week" in details["partition long"] and "--nodes=3" in details["partition wide"]
    assert "GPU job on g1" in details


@pytest.mark.slow
def test_a_prolog_that_hangs_is_an_error_and_too_little_time_is_none(make_site, slurm, monkeypatch):
    # However busy this machine is, it counts as quick.
    monkeypatch.setattr(stalls, "_MARGIN", 0)
    folder = make_site(f"{HEAD}{PLAIN}Prolog=/etc/slurm/p\n{ONE}", {"p": "#!/bin/sh\nsleep 999"})
    hung = rehearse(folder, slurm=slurm, timeout=30)
    (error,) = (found for found in hung.findings if found.severity == "error")
    assert "Prolog=/etc/slurm/p" in f"{error.message} {error.fix}", str(hung)
    hurried = rehearse(make_site(f"{HEAD}{PLAIN}{ONE}"), slurm=slurm, timeout=0.001)
    assert hurried.verdict == "could not tell", str(hurried)
    assert [cause.kind for cause in hurried.causes] == ["failure"]


@pytest.mark.slow
def test_blocks_of_topology_yaml_run_their_jobs(make_site):
    blocks = """
        - topology: racks
          cluster_default: true
          block:
            block_sizes: [4, 8]
            blocks:
              - {block: x, nodes: "a[1-4]"}
              - {block: y, nodes: "b[1-4]"}
        """
    nodes = "NodeName=a[1-4]\nNodeName=b[1-4] CPUs=2\nPartitionName=p Nodes=ALL Default=YES"
    report = rehearse(
        make_site(HEAD + nodes, {"topology.yaml": blocks}), slurm="26.05", max_nodes=2
    )
    assert report.ready and set(outcomes(report).values()) == {"passed"}, str(report)


@pytest.mark.slow
def test_the_mixed_step_of_an_upgrade_runs_where_two_nodes_are(make_site):
    conf = f"{HEAD}{PLAIN}{ONE}NodeName=n2\nPartitionName=both Nodes=ALL MinNodes=2"
    report = rehearse(make_site(conf), upgrade="24.11:26.05")
    (mixed,) = (check for check in report.checks if "mixed" in check.name)
    assert "n1 (26.05) and n2 (24.11)" in mixed.detail, str(report)


@pytest.mark.slow
def test_a_running_job_starts_a_step_and_a_budget_of_one_leaves_the_mixed_step_in_doubt(make_site):
    nodes = "NodeName=n[1-2] RealMemory=1000\nPartitionName=p Nodes=ALL Default=YES"
    folder = make_site(f"{HEAD}{PLAIN}SelectTypeParameters=CR_Core_Memory\n{nodes}")
    report = rehearse(folder, upgrade="24.11:26.05", max_nodes=1, timeout=60)
    assert outcomes(report)["upgrade: a running job survives"] == "passed", str(report)
    assert doubts(report) == ["a step on mixed versions was not tried"] and not report.ready


@pytest.mark.slow
def test_a_policy_that_routes_jobs_and_sets_their_qos_is_followed(make_site, slurm):
    conf = f"""{HEAD}{PLAIN}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=db
AccountingStorageEnforce=associations,qos
JobSubmitPlugins=lua
{ONE}PartitionName=long Nodes=n1
PartitionName=never Nodes=n1
"""
    lua = """
        function slurm_job_submit(job)
          if job.comment ~= "swordfish" then return slurm.ERROR end
          local long = job.time_limit > 600 and job.time_limit < 700
          job.partition = long and "long" or "p"
          job.qos = long and "slow" or "quick"
          return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end
        """
    folder = make_site(conf, {"job_submit.lua": lua})
    (folder / "job_submit.lua").chmod(0o600)
    report = rehearse(folder, slurm=slurm)
    assert [cause.subject for cause in report.causes] == ["partition never was not tried"], str(
        report
    )
    assert outcomes(report)["partition long"] == "passed"
    assert "swordfish" not in str(report.to_json())
    assert not [found for found in report.findings if found.file == "job_submit.lua"]


@pytest.mark.slow
def test_a_policy_that_defers_a_job_or_moves_it_out_of_its_round_is_no_error(make_site, slurm):
    conf = f"{HEAD}JobSubmitPlugins=lua\n{ONE}NodeName=n2\nPartitionName=long Nodes=n2\n"
    lua = """
        function slurm_job_submit(job)
          job.partition = job.time_limit > 600 and job.time_limit < 700 and "long" or "p"
          if job.partition == "long" and job.begin_time == 0 then
            job.begin_time = os.time() + 86400
          end
          return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end
        """
    report = rehearse(make_site(conf, {"job_submit.lua": lua}), slurm=slurm, max_nodes=1)
    assert report.ready and outcomes(report)["partition long"] == "passed", str(report)
