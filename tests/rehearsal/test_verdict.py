"""Real Slurm gives no false error and no false "ready", and a cause is named once."""

import pytest

from slurmbed import rehearse
from slurmbed.model.release import Release

HEAD = "ClusterName=c\nSlurmctldHost=ctl\n"
POLICY = """
function slurm_job_submit(job)
  if job.array_inx or job.partition == "closed" then
    slurm.log_user([[ask the help desk first]])
    return slurm.ESLURM_INVALID_WCKEY
  end
  return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
# It finds its neighbours by names that it puts together, so nothing in its text gives them away.
PROLOG = """#!/bin/sh
cd /etc/slurm && one=site other=tool
. ./${one}-values && test "$(stat -c %a ${one}-values)$KIND" = 640plain && ./${other}-box
"""
JOB = """#!/bin/sh
set -ex
test "$(sacctmgr -nP show qos spare format=gracetime,usagefactor)" = '00:05:00|0.000000'
scontrol show config | grep 'ProctrackType .*cgroup'
scontrol show config | grep 'AuthType .*auth/{auth}'
"""


def places(report, severity):
    return [(each.file, each.line) for each in report.findings if each.severity == severity]


def test_a_demanding_site_has_no_error_and_runs_as_it_is(make_site, slurm, build, tmp_path):
    auth = "slurm" if build.has("auth_slurm") else "munge"
    folder = make_site(
        f"""
        ClusterName=c
        SlurmctldHost=ctl
        AuthType=auth/{auth}
        CredType=cred/{auth}
        ResumeProgram=/etc/slurm/resume
        SuspendProgram=/opt/cloud/suspend
        SuspendTime=1
        SelectType=select/cons_tres
        ProctrackType=proctrack/cgroup
        AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageHost=db
        AccountingStorageEnforce=limits,qos
        PriorityType=priority/multifactor
        PriorityFlags=NO_FAIR_TREE
        JobCompType=jobcomp/script
        JobCompLoc=/opt/site/done
        JobSubmitPlugins=lua
        Prolog=/etc/slurm/prolog
        GresTypes=gpu
        NodeName=g1 CPUs=2 RealMemory=1000 Gres=gpu:2 State=CLOUD
        PartitionName=open Nodes=g1 Default=YES
        PartitionName=short Nodes=g1 MaxTime=30
        PartitionName=closed Nodes=g1
        """,
        {
            "resume": "#!/bin/sh\nexit 7",
            "prolog": PROLOG,
            "site-values": "KIND=plain",
            "tool-box": "#!/bin/sh\n",
            "job_submit.lua": POLICY,
            "gres.conf.g1": "Name=gpu File=/dev/nvidia[0-1]",
            "slurm.key": "k" * 64,
            "slurmdbd.conf": f"""
                DbdHost=db
                AuthType=auth/{auth}
                DebugLevel=quiet
                StorageType=accounting_storage/mysql
                """,
        },
    )
    for name, mode in {"site-values": 0o640, "slurm.key": 0o600, "slurmdbd.conf": 0o600}.items():
        (folder / name).chmod(mode)
    qos, job = tmp_path / "qos", tmp_path / "job"
    qos.write_text(
        "Name|MaxWall|GraceTime|UsageFactor|Colour\nnormal|7-00:00:00|||\nspare||00:05:00|0|red\n"
    )
    job.write_text(JOB.format(auth=auth))
    report = rehearse(folder, slurm=slurm, qos=qos, jobs=[job])
    assert [cause.subject for cause in report.causes] == [
        "partition closed was not tried",
        "the column colour is not loaded for spare",
    ]
    assert places(report, "warning") == [("slurm.conf", 5), ("slurm.conf", 23), (str(qos), None)]
    assert "colour" in report.findings[-1].message
    passed = {check.name for check in report.checks if check.outcome == "passed"}
    assert {"power up", "power down", "partition short", "GPU job on g1"} <= passed
    refused = [check.name for check in report.checks if "help desk" in check.detail]
    assert refused == ["partition closed", "array"]
    lacking = {each.line for each in report.adapted if each.unrehearsed and not each.inherent}
    assert {5, 6, 16} <= lacking and not {3, 4, 9} & lacking


def test_each_cause_is_named_once_with_what_mends_it(make_site, slurm, build):
    folder = make_site(
        """
        ClusterName=c
        SlurmctldHost=ctl
        SelectTyp=select/cons_tres
        SelectTypeParameters=CR_Core_Memory
        DefMemPerCPU=500
        CommunicationParameters=block_null_hash,NoAddrCache
        TaskPlugin=task/cgroup
        GresTypes=gpu
        NodeName=small CPUs=2
        NodeName=kiwi NodeAddr=kiwi RealMemory=4000 Gres=gpu:2
        NodeName=plain RealMemory=4000
        PartitionName=a Nodes=plain Default=YES
        PartitionName=b Nodes=small
        PartitionName=c Nodes=small
        PartitionName=d Nodes=kiwi
        MailProg=/etc/slurm/mail
        RebootProgram=/etc/slurm/reboot
        """,
        {
            "cgroup.conf": "ConstrainRAMSpace=yes\nConstrainSwapSpace=yes\nAllowedRAMSpace=1",
            "mail": "#!/usr/bin/perl\nuse strict;\nprint $undeclared;\n",
            "reboot": "#!/usr/bin/perl\nuse Only::At::The::Site;\n",
        },
    )
    report = rehearse(folder, slurm=slurm)
    expected = {
        ("slurm.conf", 3): ("dies", "Did you mean SelectType?"),
        ("slurm.conf", 6): ("ignores", "remove NoAddrCache, and keep the rest"),
        ("slurm.conf", 9): ("", "Set RealMemory"),
        ("slurm.conf", 10): ("", "gres.conf.NODE"),
        ("cgroup.conf", None): ("", "AllowedRAMSpace"),
        ("mail", 3): ("", "Correct the script"),
    }
    if build.release < Release(23, 11):
        del expected["slurm.conf", 6]
    assert places(report, "error") == [*expected], str(report)
    for each in (each for each in report.findings if each.severity == "error"):
        effect, fix = expected[each.file, each.line]
        assert each.effect == effect and fix in each.fix, str(report)
    assert "slurm.conf:3: error (Slurm dies): " in str(report)


@pytest.mark.slow
def test_a_setting_that_crashes_slurmctld_is_found(make_site):
    priority = "PriorityType=priority/multifactor\nPriorityFlags=NO_FAIR_TREE\nKillWait=5\n"
    folder = make_site(f"{HEAD}{priority}NodeName=n1\nPartitionName=p Nodes=n1 Default=YES")
    (finding,) = rehearse(folder, slurm="24.11").findings
    assert (finding.line, finding.effect) == (4, "dies") and "SIGSEGV" in finding.message


@pytest.mark.slow
def test_a_renamed_key_does_not_make_faults_of_what_needs_it(make_site):
    folder = make_site(
        f"{HEAD}DefaultStorageType=slurmdbd\nDefaultStorageHost=db\nAccountingStorageEnforce=limits\n"
        "PriorityType=priority/multifactor\nPriorityWeightFairshare=9\nSelectType=select/cons_res\n"
        "NodeName=n1\nPartitionName=p Nodes=n1 Default=YES"
    )
    assert [each.fix for each in rehearse(folder, slurm="24.11").findings] == [
        "Write AccountingStorageType=accounting_storage/slurmdbd in its place.",
        "Write AccountingStorageHost=db in its place.",
        "Write select/cons_tres in place of select/cons_res.",
    ]


@pytest.mark.slow
def test_what_slurm_ignores_is_not_fatal_beside_a_line_that_is(make_site):
    folder = make_site(
        f"{HEAD}CpuFreqDef=quick\nDefMemPerCPU=1\nDefMemPerNode=1\nFirstJobId=0\n"
        "NodeName=n1\nPartitionName=p Nodes=n1 Default=YES"
    )
    effects = {each.line: each.effect for each in rehearse(folder, slurm="24.11").findings}
    assert effects == {3: "ignores", 4: "ignores", 6: "dies"}


@pytest.mark.slow
def test_an_unknown_key_that_only_the_nodes_read_gets_its_fix(make_site):
    folder = make_site(
        f"{HEAD}JobContainerType=job_container/tmpfs\nPrologFlags=Contain\n"
        "ProctrackType=proctrack/cgroup\nNodeName=n1\nPartitionName=p Nodes=n1 Default=YES",
        {"job_container.conf": "BasePath=/scratch\nInitScript=/bin/true\nColour=red"},
    )
    init, colour = rehearse(folder, slurm="24.11", trust=True).findings
    assert (init.line, init.effect) == (2, "dies") and "BasePath" in init.fix
    assert (colour.line, colour.effect) == (3, "dies") and "no Colour" in colour.fix
