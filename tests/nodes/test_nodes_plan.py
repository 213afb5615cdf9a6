"""What is decided, or refused, before anything boots."""

from dataclasses import replace

import pytest
import yaml

from slurmbed import SpecError
from slurmbed.live import compose
from slurmbed.model import loading
from slurmbed.model.plan import fit
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec

CGROUPS = {"features": ["cgroups"]}
ENGINE = {"CgroupVersion": "2", "MemoryLimit": True, "CPUSet": True, "SecurityOptions": []}


def plan_of(**options):
    return make_plan(make_spec(options))


def conf_of(name="slurm.conf", **options):
    return plan_of(**options).hosts["controller"].files[f"/etc/slurm/{name}"].content.decode()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conf": {"proctracktype": "proctrack/cgroup"}}, r'needs features=\["cgroups"\]'),
        ({"conf": {"TaskPlugin": "affinity, Cgroup"}}, "TaskPlugin=Cgroup, which needs"),
        ({"conf": {"JobContainerType": "job_container/tmpfs"}}, "needs features"),
        ({"conf": {"PrologFlags": "Alloc,X11"}}, "PrologFlags=X11, which needs"),
        ({"conf": {"AccountingStorageType": "accounting_storage/slurmdbd"}}, '"accounting"'),
        ({"conf": {"AcctGatherEnergyType": "acct_gather_energy/rapl"}}, "reads hardware"),
        ({"conf": {"CommunicationParameters": "EnableIPv6,DisableIPv4"}}, "IPv4 alone"),
        ({"conf": {"AuthInfo": "socket=/tmp/munge"}}, "munged is at its default"),
        ({"conf": {"TopologyPlugin": "topology/tree"}}, "files has no topology.conf"),
        ({"conf": {"CliFilterPlugins": "lua"}}, "files has no cli_filter.lua"),
        ({"nodes": [{"conf": {"NodeAddr": "10.0.0.1"}}]}, "the node's own name"),
        ({**CGROUPS, "files": {"cgroup.conf": b"cgroupplugin = disabled"}}, "but the cluster has"),
        ({**CGROUPS, "files": {"cgroup.conf": b"CgroupMountpoint=/cg"}}, "at /sys/fs/cgroup"),
        ({"auth": "none"}, "'munge' or 'slurm'"),
        ({"auth": "slurm", "slurm": "22.05"}, 'auth="slurm" cannot work with Slurm 22.05'),
        ({"auth": "slurm", "submit": {"source": "env"}}, "need sackd"),
        ({"conf": {"AuthType": "auth/slurm"}}, 'the cluster has auth="munge"'),
        ({"shared": ["scratch"]}, "not an absolute path"),
        ({"shared": ["/a b"]}, "without spaces"),
        ({"shared": ["/scratch/../etc"]}, "without spaces or `..`"),
        ({"shared": ["/etc"]}, "would hide /etc/slurm"),
        ({"shared": ["/home/data"]}, "all of /home is shared already"),
        ({"shared": ["/a", "/a/b"]}, "all of /a is shared already"),
        ({"shared": [f"/{n}" for n in range(17)]}, "at most 16"),
        ({"nodes": [{"hardware": "real"}]}, 'give "machine", or a table'),
        ({"nodes": [{"hardware": {"memroy": 1}}]}, "did you mean 'memory'"),
        (
            {"nodes": [{"hardware": "machine"}], "conf": {"SlurmdParameters": "config_overrides"}},
            "Slurm ignores a node's hardware",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(options, message):
    with pytest.raises(SpecError, match=message):
        plan_of(**options)


@pytest.mark.parametrize(
    ("engine", "plugins", "message"),
    [
        ({"SecurityOptions": ["name=rootless"]}, ["cgroup_v2"], "neither rootless"),
        ({"MemoryLimit": False}, ["cgroup_v2"], "cgroup_enable=memory"),
        ({}, ["cgroup_v1"], "has no plugin for that"),
    ],
)
def test_an_engine_or_build_that_cannot_do_cgroups_is_named(engine, plugins, message):
    plan = plan_of(**CGROUPS)
    build = plan.hosts["n1"].build
    fit.check_cgroups(plan, ENGINE, replace(build, plugins=["cgroup_v2"]))
    with pytest.raises(SpecError, match=message):
        fit.check_cgroups(plan, ENGINE | engine, replace(build, plugins=plugins))


def test_memory_is_enforced_in_one_way():
    polled = {"JobAcctGatherParams": "OverMemoryKill"}
    assert "ConstrainRAMSpace=yes" in conf_of("cgroup.conf", **CGROUPS)
    assert "Space" not in conf_of("cgroup.conf", **CGROUPS, conf=polled)


@pytest.mark.parametrize("features", ["cgroups,accounting", "accounting,cgroups"])
def test_the_order_of_features_does_not_matter(features):
    assert "JobAcctGatherType=jobacct_gather/cgroup\n" in conf_of(features=features)


def test_without_config_overrides_nodes_are_the_machine():
    options = {"conf": {"SlurmdParameters": "-config_overrides"}}
    assert "config_overrides" not in conf_of(**options)
    assert "/etc/slurmbed/hardware" not in plan_of(**options).hosts["n1"].files


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({"conf": {"jobrequeue": False}}, "jobrequeue=0"),
        ({"conf": {"KillOnBadExit": True}}, "KillOnBadExit=1"),
        ({"conf": {"PreemptMode": False}}, "PreemptMode=OFF"),
        ({"conf": {"DisableRootJobs": True}}, "DisableRootJobs=YES"),
        ({"conf": {"SelectType": "select/linear"}}, "SelectTypeParameters=CR_Memory"),
        ({"defaults": False}, "PartitionName=debug Nodes=ALL Default=YES"),
        (
            {"partitions": [{"name": "a"}, {"name": "b", "conf": {"default": True}}]},
            "PartitionName=a Nodes=ALL",
        ),
    ],
)
def test_a_setting_is_written_as_slurm_reads_it(options, line):
    assert line in conf_of(**options).splitlines()


def test_compose_gives_nodes_what_cgroups_need_and_all_hosts_the_shared_folders():
    document = yaml.safe_load(compose.render(plan_of(**CGROUPS, shared="/scratch")))
    node, submit = document["services"]["n1"], document["services"]["submit"]
    assert ("SYS_ADMIN" in node["cap_add"], node["cgroup"]) == (True, "private")
    assert "SYS_ADMIN" not in submit["cap_add"] and "security_opt" not in submit
    assert "folder1:/scratch:nocopy" in submit["volumes"] and "folder1" in document["volumes"]


def test_a_site_keeps_its_constraints_with_the_feature(tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "ClusterName=c\nSlurmctldHost=head\nProctrackType=proctrack/cgroup\nTaskPlugin=task/cgroup\n"
        "NodeName=n1\nPartitionName=p Nodes=ALL\n"
    )
    (tmp_path / "cgroup.conf").write_text("CgroupPlugin=cgroup/v2\nAllowedRAMSpace=110\n")
    files = make_plan(loading.load({"site": tmp_path, **CGROUPS})).hosts["head"].files
    lines = files["/etc/slurm/slurm.conf"].content.decode().splitlines()
    assert {"TaskPlugin=task/cgroup", "PartitionName=p Nodes=n1 Default=NO"} <= set(lines)
    kept = files["/etc/slurm/cgroup.conf"].content.split()
    assert kept == [b"IgnoreSystemdOnFailure=yes", b"AllowedRAMSpace=110"]
