import json
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from slurmbed import Cluster, rehearse
from slurmbed.model.release import Release

EXAMPLE = Path(__file__).parents[2] / "examples" / "site"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_findings(report, expected):
    """`expected` has a part of the message of every error, by file and line."""
    errors = [each for each in report.findings if each.severity == "error"]
    assert Counter((each.file, each.line) for each in errors) == Counter([*expected]), str(report)
    for each in errors:
        assert expected[each.file, each.line] in each.message and each.fix, str(report)
    assert not report.ready


def test_a_sound_site_is_ready(cli, slurm, tmp_path):
    before = contents(EXAMPLE)
    (tmp_path / "mine.sh").write_text(
        "#!/bin/sh\n#SBATCH -p bigmem\ntest -d /var/tmp/job.$SLURM_JOB_ID"
    )
    done = cli(
        *("rehearse", EXAMPLE / "etc-slurm", "--slurm", slurm, "--json", "--max-nodes", 4),
        *("--accounts", EXAMPLE / "accounts.cfg", "--qos", EXAMPLE / "qos.txt"),
        *("--job", "mine.sh", "--junit", "report.xml"),
        cwd=tmp_path,
    )
    report = json.loads(done.stdout)
    assert report["findings"] == []
    assert (done.returncode, report["ready"]) == (0, True)
    assert [each["name"] for each in report["checks"] if each["outcome"] == "passed"] == [
        *("start", "nodes", "partition batch", "partition bigmem", "partition gpu"),
        *("multi-node step", "het job", "array", "interactive step", "GPU job on gpu01"),
        *("memory limit", "job mine.sh"),
    ]
    assert not [each for each in report["adapted"] if "cgroup" in each["message"]]
    suite = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("13", "0")
    assert contents(EXAMPLE) == before


def test_every_fault_is_found_in_one_run(make_site, slurm, build):
    folder = make_site(
        """
        ClusterName=bad
        SlurmctldHost=head
        FastSchedule=0
        CacheGroups=0
        MaxJobCount=many
        DebugFlags=Backfill,Nonsense
        SchedulerType=sched/backfil
        ExtSensorsFreq=0
        ProctrackType=proctrack/cgrop
        JobSubmitPlugins=lua
        Prolog=/etc/slurm/absent.sh
        Epilog=/etc/slurm/fails.sh
        GresTypes=gpu
        SelectTypeParameters=CR_Core_Memory
        TopologyPlugin=topology/tree
        Include nodes.conf
        PartitionName=a Nodes=n[1-9] Default=YES
        PartitionName=b Nodes=n1 MaxTime=soon
        PartitionName=fat Nodes=n1 DefMemPerNode=99999
        PartitionName=empty
        SelectType=select/cons_tres
        RebootProgram=/etc/slurm/reboot.sh
        MailProg=/etc/slurm/mail.py
        AuthAltTypes=auth/jwt
        AuthAltParameters=jwt_key=/etc/slurm/absent.key
        PreemptType=preempt/partition_prio
        PreemptMode=SUSPEND
        JobCompType=jobcomp/lua
        """,
        {
            "reboot.sh": "#!/bin/sh\ntrue\nif then",
            "mail.py": "#!/usr/bin/env python3\nprint('a' 1)",
            "nodes.conf": """
                \ufeff# Saved on Windows.
                NodeName=n[1-4] RealMemory=8000 \\
                    Colour=blue
                NodeName=n[4-6] RealMemory=8000
                NodeName=g1 Gres=gpu:4
                NodeName=y[1-3] RealMemory=8000 NodeAddr=192.0.2.[1-2]
                """,
            "gres.conf": "NodeName=g1 Name=gpu File=/dev/nvidia[0-1]",
            "cgroup.conf": "ConstrainCores=yes\nTaskAffinity=no",
            "topology.conf": "SwitchName=s Nodes=n[1-6],g1,y[1-3]\nSwitchName=top Switches=s,t",
            "plugstack.conf": "optional absent.so\nrequired /usr/lib64/slurm/nope.so a=b",
            "slurmdbd.conf": "DbdHost=db\nStorageType=accounting_storage/mysql\nStoragPass=hunter2",
            "job_submit.lua": "function slurm_job_submit()\n  return 0 +\nend",
            "runtime.lua": "\n\nthis is not Lua",
            "fails.sh": "#!/bin/sh\nexit 3",
        },
    )
    report = rehearse(folder, slurm=slurm, max_nodes=2)
    assert_findings(
        report,
        {
            ("slurm.conf", 3): "The FastSchedule option has been removed",
            ("slurm.conf", 4): "unrecognized key: CacheGroups",
            ("slurm.conf", 5): "not a valid number",
            ("slurm.conf", 6): "Nonsense",
            ("slurm.conf", 7): "sched/backfil",
            **({("slurm.conf", 8): "defunct"} if build.release >= Release(24, 5) else {}),
            ("slurm.conf", 9): "proctrack/cgrop",
            ("slurm.conf", 11): "no such file",
            ("slurm.conf", 12): "Epilog error",
            ("slurm.conf", 17): "Invalid node names in partition a",
            ("slurm.conf", 18): 'Bad value "soon" for MaxTime',
            ("slurm.conf", 19): "partition fat can run nothing",
            ("slurm.conf", 20): "it has no nodes",
            ("slurm.conf", 25): "/etc/slurm/absent.key",
            ("slurm.conf", 27): "requires GANG",
            ("slurm.conf", 28): "needs jobcomp.lua",
            ("reboot.sh", 3): "syntax error",
            ("mail.py", 2): "MailProg cannot be run",
            ("slurmdbd.conf", None): "should be 600",
            ("nodes.conf", 1): "byte order mark",
            ("nodes.conf", 3): "unrecognized key: Colour",
            ("nodes.conf", 4): "Duplicated Node",
            ("nodes.conf", 5): "gres/gpu count",
            ("nodes.conf", 6): "NodeAddr count",
            ("cgroup.conf", 2): "unrecognized key: TaskAffinity",
            ("topology.conf", 2): "invalid child",
            ("plugstack.conf", 2): "Failed to load plugin",
            ("slurmdbd.conf", 3): "unrecognized key: StoragPass",
            ("job_submit.lua", 3): "unexpected symbol",
            ("runtime.lua", 2): "near",
        },
    )
    effects = {(each.file, each.line): each.effect for each in report.findings}
    assert [effects["slurm.conf", line] for line in (3, 28, 20)] == ["dies", "dies", ""]
    fixes = {each.line: each.fix for each in report.findings if each.file == "slurm.conf"}
    assert fixes[6] == "In DebugFlags, correct or remove Nonsense, and keep the rest."
    assert fixes[7] == "Write sched/backfill in place of sched/backfil."
    assert "hunter2" not in json.dumps(report.to_json()) + report.to_junit() + str(report)
    suite = ElementTree.fromstring(report.to_junit()).find("testsuite")
    assert suite.find("testcase[@file='nodes.conf'][@line='3']/failure") is not None


def test_a_missing_qos_and_a_users_failing_job_are_errors(make_site, slurm):
    folder = make_site(
        """
        ClusterName=c
        SlurmctldHost=ctl
        AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageEnforce=qos
        NodeName=n1
        PartitionName=p Nodes=n1 Default=YES \\
            QOS=lung
        """
    )
    job = folder.parent / "mine.sh"
    job.write_text("#!/bin/sh\necho no input; exit 4")
    report = rehearse(folder, slurm=slurm, qos=EXAMPLE / "qos.txt", jobs=[job])
    expected = {("slurm.conf", 7): "has an invalid qos (lung)", (str(job), None): "no input"}
    assert_findings(report, expected)


def test_a_cluster_starts_from_a_site(make_site, slurm):
    folder = make_site(
        """
        ClusterName=two
        ControlMachine=head
        BackupController=spare
        SlurmctldPort=6820-6822
        PrivateData=nodes
        NodeName=r2i[4-7]n[0-8] CPUs=48 Feature=ib NodeAddr=192.0.2.[1-36]
        NodeName=cloud[1-9] State=CLOUD
        PartitionName=work Nodes=r2i[4-5]n[0-8] MaxTime=30 AllowGroups=users Default=YES
        PartitionName=burst Nodes=cloud[1-9] AllocNodes=login[1-2]
        """
    )
    with Cluster(site=folder, nodes=2, slurm=slurm) as cluster:
        assert set(cluster.hosts) == {"head", "spare", "submit", "login1", "r2i4n0", "cloud1"}
        shown = cluster.run("sinfo -h -p work -o '%N %c %f %l'", user="root").stdout
        assert shown == "r2i4n0 48 ib 30:00\n"
        assert cluster.run("srun hostname").stdout == "r2i4n0\n"
        assert "Unable to allocate" in cluster.run("srun -I1 true", user="user2").stderr
        assert cluster.run("srun -p burst hostname", on="login1").stdout == "cloud1\n"


@pytest.mark.slow
def test_a_fault_in_a_node_that_does_not_run_is_found_among_5000(make_site, slurm):
    lines = [
        f"NodeName=c{n:04} NodeAddr=198.51.100.{n % 250} CPUs=8 Weight={n}" for n in range(5000)
    ]
    lines[4321] += " State=ASLEEP"
    conf = "ClusterName=c\nSlurmctldHost=ctl\nInclude nodes.conf\nPartitionName=p Nodes=ALL"
    report = rehearse(make_site(conf, {"nodes.conf": "\n".join(lines)}), slurm=slurm)
    assert_findings(report, {("nodes.conf", 4322): "ASLEEP"})
    assert (len(report.nodes), report.site_nodes) == (2, 5000)
