from pathlib import Path

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.live.slurm.records import Record
from slurmbed.model import loading
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site import model
from slurmbed.model.site.accounts import DUMP, lineage
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec import site as site_options
from slurmbed.sites.controller.people import Person
from slurmbed.sites.rehearse.probing import exports, obstacles, refusals
from slurmbed_images.top.host.python.slurmbed_accounts import Unloaded

EXAMPLE = Path(__file__).parents[2] / "examples" / "site"
HEAD = "ClusterName=c\nSlurmctldHost=ctl\n"
TAIL = "NodeName=n[1-9]\nPartitionName=p Nodes=ALL Default=YES\n"
ACCOUNTING = HEAD + "AccountingStorageType=accounting_storage/slurmdbd\n"


def build(folder, **run_options):
    run_options = site_options.parse({"path": folder, **run_options}, Path())
    contained = model.contain(read_site(folder).masked(), run_options)
    return contained, model.scale(contained, run_options)


def slurm_conf(folder, **more):
    spec = loading.load({"site": folder, **more})
    return make_plan(spec).hosts[spec.controller].files["/etc/slurm/slurm.conf"].content.decode()


def places(findings):
    return [(each.severity, each.file, each.line) for each in findings]


def test_a_large_site_runs_as_many_nodes_as_a_small_one(make_site):
    def site(count):
        return make_site(
            f"{HEAD}NodeName=c[1-{count}] CPUs=8\nNodeName=fat[1-3] CPUs=64\n"
            f"PartitionName=all Nodes=ALL Default=YES\nPartitionName=end Nodes=c[40-{count}]\n"
        )

    small, large = build(site(50))[1], build(site(5000))[1]
    assert small.nodes == large.nodes
    assert {"c40", "c41", "fat1"} <= {*large.nodes} and len(large.nodes) <= 6


def test_the_budget_holds(make_site):
    nodes = "".join(
        f"NodeName=k{n}n[1-4] CPUs={n}\nPartitionName=p{n} Nodes=k{n}n[1-4] Default=YES\n"
        for n in (1, 2, 3)
    )
    scaled = build(make_site(HEAD + nodes), max_nodes=2, include=["k3n4"])[1]
    assert scaled.nodes == ("k1n1", "k3n4")


def test_nodes_that_differ_only_in_gres_conf_both_run(make_site):
    gres = "NodeName=n[1-8] Name=gpu File=/dev/nvidia0\nNodeName=n9 Name=gpu File=/dev/dri/card1"
    groups = build(make_site(HEAD + TAIL, {"gres.conf": gres}))[1].options["nodes"]
    assert {each["names"]: each["devices"] for each in groups} == {
        "n[1-2]": ("/dev/nvidia0",),
        "n9": ("/dev/dri/card1",),
    }


def test_detected_gpus_are_taken_from_slurm_conf(make_site):
    conf = f"{HEAD}NodeName=g Gres=gpu:a:2(S:0),gpu:b:1,mps:100\nPartitionName=p Nodes=g"
    files = build(make_site(conf, {"gres.conf": "AutoDetect=nvml"}))[1].options["files"]
    assert files["gres.conf"].decode().splitlines() == [
        "AutoDetect=off",
        "NodeName=g Name=gpu Type=a File=/dev/nvidia0,/dev/nvidia1",
        "NodeName=g Name=gpu Type=b File=/dev/nvidia2",
    ]


def test_topology_keeps_the_switches_above_running_nodes(make_site):
    tree = "SwitchName=a Nodes=n[1-4]\nSwitchName=b Nodes=n[5-9]\nSwitchName=top Switches=a,b"
    files = build(make_site(HEAD + TAIL, {"topology.conf": tree}))[1].options["files"]
    assert files["topology.conf"] == b"SwitchName=a Nodes=n[1-2]\n\nSwitchName=top Switches=a\n"


def test_no_address_or_secret_reaches_the_cluster_or_the_notes(make_site):
    folder = make_site(
        """
        ClusterName=c
        ControlMachine=ctl
        ControlAddr=192.0.2.1
        BackupController=ctl2
        BackupAddr=192.0.2.2
        AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageHost=192.0.2.3
        AccountingStoragePass=hunter2
        JobCompType=jobcomp/elasticsearch
        JobCompLoc=https://me:hunter2@192.0.2.4/x
        Prolog=/etc/slurm/prolog
        NodeName=n[1-2] NodeAddr=192.0.2.[5-6]
        PartitionName=p Nodes=ALL
        """,
        {
            "prolog": "#!/bin/sh\n. /etc/slurm/lib/common; cat munge.key slurmdbd.conf.old",
            "lib/common": "true",
            "munge.key": "hunter2",
            "slurm.conf.bak": "JobCompPass=hunter2",
            "slurmdbd.conf": "StoragePass=hunter2",
            "slurmdbd.conf.old": "StoragePass=hunter2",
        },
    )
    spec = loading.load({"site": folder})
    assert (spec.controller, spec.backup, spec.features) == ("ctl", "ctl2", ("ha", "accounting"))
    assert set(spec.files) == {"prolog", "lib/common", "cgroup.conf"}
    stored = spec.model_dump_json() + repr(spec.files)
    assert "hunter2" not in stored and "192.0.2" not in stored
    contained, scaled = build(folder)
    changes = (*contained.changes, *scaled.changes)
    assert "hunter2" not in repr(changes)
    assert {3, 5, 7, 8, 9, 10, 12} <= {each.line for each in changes}


def test_only_values_known_to_be_right_are_replaced(make_site):
    conf = slurm_conf(make_site(HEAD + "TaskPlugin=task/cgroup,task/afinity\nKillWait=77\n" + TAIL))
    assert "TaskPlugin=task/afinity\n" in conf and "KillWait=77\n" in conf
    assert "DefMemPerCPU" not in conf and "ReturnToService" not in conf


def test_a_controller_that_is_a_node_too_gets_another_name(make_site):
    conf = "ClusterName=c\nSlurmctldHost=localhost\nNodeName=localhost\nPartitionName=p Nodes=ALL"
    assert [*make_plan(loading.load({"site": make_site(conf)})).hosts] == [
        "controller",
        "submit",
        "localhost0",
    ]


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("Prolog=/etc/slurm/p", {}, [("error", "slurm.conf", 3)]),
        ("Prolog=/opt/site/p", {}, [("warning", "slurm.conf", 3)]),
        ("Prolog=/opt/site/assumed", {}, []),
        ("Prolog=/opt/site/p", {"p": "#!/bin/sh\n"}, []),
        ("Prolog=/etc/slurm/p.d/*", {"p.d/1": "#!/bin/sh\r\n"}, [("error", "p.d/1", 1)]),
        ("Epilog=e", {"e": "true"}, [("error", "slurm.conf", 3), ("error", "e", 1)]),
        ("RebootProgram=/sbin/reboot", {}, []),
        ("CliFilterPlugins=lua", {}, [("error", "slurm.conf", 3)]),
        ("StateSaveLocation=/tmp/state", {}, [("warning", "slurm.conf", 3)]),
        ("", {"cgroup.conf": "CgroupPlugin=v2"}, [("error", "cgroup.conf", 1)]),
    ],
)
def test_faults_that_a_change_would_hide(make_site, line, files, expected):
    contained, _ = build(make_site(f"{HEAD}{line}\n{TAIL}", files), assume=["assumed"])
    assert places(contained.findings) == expected


@pytest.mark.parametrize(
    ("settings", "severity", "why"),
    [
        ("", "error", "no nodes"),
        ("Nodes=n1 State=DOWN", "warning", "State=DOWN"),
        ("Nodes=n1 State=DOWN Default=YES", "error", "State=DOWN"),
        ("Nodes=n9", "warning", "out of service"),
        ("Nodes=n[1-2] MinNodes=3", "error", "MinNodes=3"),
        ("Nodes=ALL MinNodes=3 MaxNodes=2", "error", "MaxNodes=2"),
    ],
)
def test_partitions_that_can_run_nothing(make_site, settings, severity, why):
    folder = make_site(f"{HEAD}{TAIL}DownNodes=n9\nPartitionName=q {settings}")
    (finding,) = obstacles.findings(build(folder)[1])
    assert (finding.severity, finding.line) == (severity, 6) and why in finding.message


def test_a_resource_that_grestypes_lacks_is_an_error(make_site):
    conf = f"{HEAD}GresTypes=gpu\n{TAIL}NodeName=f1 Gres=gpu:1(S:0,1),fpga:2"
    assert places(obstacles.findings(build(make_site(conf))[1])) == [("error", "slurm.conf", 6)]


def test_without_exports_what_the_file_names_is_made(make_site):
    conf = ACCOUNTING + TAIL + "PartitionName=q Nodes=ALL QOS=cap AllowQos=hi AllowAccounts=Lab"
    scaled = build(make_site(conf))[1]
    assert scaled.options["accounting"]["before"][:2] == [
        ["add", "qos", "cap,hi"],
        ["add", "account", "users,lab"],
    ]
    assert [(each.account, each.qos) for each in scaled.access] == [("users", None), ("lab", "hi")]
    assert any("these QOS are made: cap, hi" in each.message for each in scaled.changes)


def test_with_exports_nothing_more_is_made(make_site):
    conf = ACCOUNTING + TAIL + "PartitionName=q Nodes=ALL QOS=cap AllowAccounts=chemistry"
    scaled = build(make_site(conf), accounts=EXAMPLE / "accounts.cfg", qos=EXAMPLE / "qos.txt")[1]
    assert scaled.options["accounting"]["before"] == [["add", "qos", "long,gpu"]]
    assert [each.account is None for each in scaled.access] == [False, True]


def test_limits_on_a_type_of_gpu_are_read_as_a_dump_writes_them(make_site, tmp_path):
    (dump := tmp_path / "dump").write_text(
        "QOS - 'a':Description='#1':GrpTRES=gres/gpu:a100=3:Priority=2\nCluster - 'c'\n"
        "Account - 'x':GrpTRES=gres/fpga=1,cpu=4,gres/gpu:a100=2:MaxTRES=gres/gpu:k80=1:MaxJobs=3"
    )
    folder = make_site(f"{ACCOUNTING}AccountingStorageTRES=gres/gpu:a100\n{TAIL}")
    options = build(folder, accounts=dump)[1].options
    assert b"'x':grptres='cpu=4,gres/gpu:a100=2':maxjobs='3'\n" in options["files"][DUMP]
    assert options["accounting"]["after"][0][5:] == ["grptres=gres/gpu:a100=3", "priority=2"]


def test_a_dumps_own_user1_gets_the_qos_that_a_partition_needs(make_site, tmp_path):
    (dump := tmp_path / "dump").write_text("Cluster - 'c'\nUser - 'user1'")
    folder = make_site(f"{ACCOUNTING}{TAIL}PartitionName=q Nodes=ALL AllowQos=hi")
    after = build(folder, accounts=dump)[1].options["accounting"]["after"]
    assert after[-1] == ["modify", "user", "user1", "set", "qos+=hi"]


def test_what_the_database_lacks_is_laid_to_its_export(make_site):
    site = read_site(make_site(HEAD + TAIL))
    options = site_options.parse({"path": "/s", "accounts": "/dump", "qos": "/qos"}, Path())
    lost = [Unloaded("QOS", name, "maxjobs", "1k") for name in "ab"]
    lost.append(Unloaded("account", "lab", "maxjobs", "1k"))
    of_qos, _, of_dump, _ = exports.explain(lost, site, options)
    assert places([of_qos, of_dump]) == [("warning", "/qos", None), ("warning", "/dump", None)]
    assert "for a, b (maxjobs=1k): sacctmgr skipped it" in of_qos.message
    refusal = Unloaded(refused=True, said="line(3)", command=["load", "file=f"])
    with pytest.raises(SpecError, match=r"/dump: .*sacctmgr load file=f: line\(3\)"):
        list(exports.explain([refusal], site, options))


def test_a_partition_admits_the_accounts_below_those_it_names_in_any_case():
    partition = {"AllowAccounts": "Science", "DenyQos": "Long"}
    person = Person("ada", "lab", lineage=lineage("lab", {"lab": "science"}), qos=("long", "hi"))
    assert person.may_use(partition) and person.qos_in(partition) == ["hi"]
    assert not person.may_use({"DenyAccounts": "Science"})


@pytest.mark.parametrize(
    "literal", ['"jobs need a project code\\n"', "[[jobs need a project code]]"]
)
def test_a_refusal_in_a_scripts_own_words_is_its_policy(make_site, literal):
    lua = f"slurm.log_user({literal}) return slurm.ESLURM_INVALID_WCKEY -- 'Invalid wckey spec'"
    site = read_site(make_site(f"{HEAD}JobSubmitPlugins=lua\n{TAIL}", {"job_submit.lua": lua}))
    said = "sbatch: error: Batch job submission failed: Invalid wckey specification"
    assert refusals.cause(site, f"sbatch: error: jobs need a project code\n{said}", ()) == "policy"
    assert refusals.cause(site, said, ()) == ""


@pytest.mark.parametrize(
    ("state", "reason", "cause"),
    [
        ("PENDING", "QOSMaxWallDurationPerJobLimit", "limit"),
        ("PENDING", "QOSMinGRES", "policy"),
        ("PENDING", "Resources", ""),
        ("OUT_OF_MEMORY", "", "out of memory"),
        ("FAILED", "NonZeroExitCode", "ended"),
    ],
)
def test_why_a_job_did_not_complete_is_read_from_its_record(make_site, state, reason, cause):
    job = Record(1, None, None, "probe", "user1", state, reason=reason)
    assert refusals.cause(read_site(make_site(HEAD + TAIL)), "", [job]) == cause


@pytest.mark.parametrize(
    ("option", "text", "expected"),
    [
        ("accounts", "Cluster - 'c'\nParent - 'a'", ":2: the parent 'a' is not defined"),
        ("accounts", "Account - 'a'", "no `Cluster"),
        ("accounts", "Cluster - 'c'\nName|Priority", ":2: this is no line of a dump"),
        ("qos", "      Name   Priority\n---------- ----------", "sacctmgr -P show qos"),
    ],
)
def test_a_wrong_export_is_refused(make_site, tmp_path, option, text, expected):
    (tmp_path / "export").write_text(text)
    with pytest.raises(SpecError, match=expected):
        Cluster(site={"path": make_site(ACCOUNTING + TAIL), option: tmp_path / "export"})


def test_slurmbed_toml_can_name_a_site_and_override_it(make_site, tmp_path):
    folder = make_site(HEAD + "KillWait=77\nMinJobAge=9\n" + TAIL)
    toml = (
        f'site = {{ path = "{folder.name}", include = "n7" }}\nusers = ["ann"]\nconf.killwait = 1'
    )
    (tmp_path / "slurmbed.toml").write_text(toml)
    spec = loading.load({"nodes": 1}, tmp_path / "slurmbed.toml")
    assert [group.names for group in spec.nodes] == ["n7"]
    assert (spec.conf["killwait"], spec.conf["MinJobAge"]) == (("1",), ("9",))
    assert [user.name for user in spec.users] == ["user1", "ann"]


@pytest.mark.parametrize(
    ("line", "more", "expected"),
    [
        ("Prolog=/etc/slurm/gone", {}, "slurm.conf:3: .*no such file"),
        ("PartitionName=q\u00a0Nodes=n1", {}, "slurm.conf:3: .*no-break space"),
        ("PartitionName=a/b", {}, "slurm.conf:3: the model cannot have"),
        ("KillWait 30", {}, "slurm.conf:3: Slurm cannot read"),
        ("", {"include": ["n99"]}, "unknown node 'n99'"),
        ("", {"max_nodes": 0}, "site.max_nodes"),
        ("", {"budget": 3}, "unknown option 'budget'"),
        ("", {"qos": "x"}, "not slurmdbd"),
    ],
)
def test_a_cluster_refuses_what_it_cannot_model(make_site, line, more, expected):
    with pytest.raises(SpecError, match=expected):
        Cluster(site={"path": make_site(f"{HEAD}{line}\n{TAIL}"), **more})
