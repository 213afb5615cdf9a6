"""A fault is laid where it is, and its fix leaves the site's policy on."""

import re
from pathlib import Path

import pytest

import slurmbed
from messages.recording import RELEASES, recorded
from slurmbed.model.site.reader import read_site
from slurmbed.sites.controller.startup import Message, Startup, read_messages
from slurmbed.sites.rehearse.diagnosis import remedies
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.probing import health

HEAD = "ClusterName=c\nSlurmctldHost=ctl\n"
TAIL = "NodeName=n1\nPartitionName=p Nodes=ALL Default=YES\n"
POLICIES = """JobSubmitPlugins=lua,require_timelimit CliFilterPlugins=lua PrivateData=jobs,usage
AccountingStorageEnforce=limits,qos EnforcePartLimits=ALL Prolog=/p Epilog=/e TaskProlog=/t
PrologSlurmctld=/c PrologFlags=Alloc,Contain HealthCheckProgram=/h AllowAccounts=a,nobody
DenyAccounts=b AllowQos=lung,short DenyQos=lung AllowGroups=g QOS=lung AllocNodes=login
ConstrainRAMSpace=yes ConstrainDevices=yes TaskPlugin=task/cgroup MaxTime=5 MCSPlugin=mcs/user
JobAcctGatherType=jobacct_gather/linux AlowAccounts=a"""
SWITCHES_OFF = r"(?i)\b(remove|delete|drop|disable|unset|another value|change it)\b|(it|them) out"


def test_whatever_slurm_says_no_fix_is_to_go_without_a_policy(make_site):
    site = read_site(make_site("\n".join(POLICIES.split())))
    logs = (result["log"] for release in RELEASES for result in recorded(release).values())
    said = {message for log in logs for message in read_messages("\n".join(log))}
    said |= {*Startup.crash("slurmctld", "SIGSEGV").messages}
    fixes = set()
    for pair in site.pairs():
        own = [f"Invalid {pair.raw}", f"Bad {pair.key}: {pair.items[0]}"]
        own.append(f"Parsing error at unrecognized key: {pair.key}")
        for messages in [[], *([m] for m in said), *([Message("error", text)] for text in own)]:
            fixes.add(remedies.remedy(site, pair, messages, remedies.KnownNames()).advice)
        fixes.add(health.script_finding(site, pair, "it failed").fix)
    # That of a range of nodes or switches.
    fixes = {fix for fix in fixes if not re.match("Define (these nodes|that switch)", fix)}
    assert [fix for fix in fixes if re.search(SWITCHES_OFF, fix)] == []


def test_no_fix_offers_removal_as_the_other_way_out():
    package = Path(slurmbed.__file__).parent
    files = [*package.glob("sites/rehearse/**/*.py"), *package.glob("model/site/*.py")]
    other_way = r'.*, or (?:remove|delete|drop|disable|unset|(?:take|leave) [^"]*out\b).*"(?!"").*'
    lines = [line for file in files for line in re.findall(other_way, file.read_text())]
    # Nodes and switches are no policy.
    assert [line for line in lines if not re.search("UNKNOWN_(NODE|SWITCH)", line)] == []


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("submit-script-logs", []),
        ("submit-script-fails-in-slurm", ["Lua error in a call of slurm.log_user: bad argument"]),
        ("submit-script-fails-at-load", ["Lua error in a call of slurm.log_info: bad argument"]),
        ("submit-script-lacks-function", ["Lua error: missing required function slurm_job_modify"]),
    ],
)
def test_what_a_script_does_is_laid_on_no_setting(make_site, release, case, expected):
    site = read_site(make_site(f"{HEAD}JobSubmitPlugins=lua\n{TAIL}", {"job_submit.lua": ""}))
    result, diagnosis = recorded(release)[case], Diagnosis(site)
    first = Startup(result["starts"], read_messages("\n".join(result["log"])))
    diagnosis.settle(lambda now: first if now.confs == site.confs else Startup(True), [*site.confs])
    assert [found.message.partition(" #")[0] for found in diagnosis.findings] == expected
    assert all(found.file == "job_submit.lua" for found in diagnosis.findings)


POLICY = """\
function slurm_job_submit(job)
    slurm.log_error("JobSubmitPlugins=lua is invalid")
    if job.script == nil or job.script == "" then
        slurm.log_user("not in QOS %s", job.qos)
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def test_a_misspelt_item_and_an_error_in_a_log_function_are_one_error_each(make_site, slurm):
    conf = f"{HEAD}JobSubmitPlugins=lua\nSchedulerParameters=bf_contineu,bf_window=60\n{TAIL}"
    report = slurmbed.rehearse(make_site(conf, {"job_submit.lua": POLICY}), slurm=slurm)
    errors = {(found.file, found.line) for found in report.findings if found.severity == "error"}
    assert errors == {("job_submit.lua", 4), ("slurm.conf", 4)}, report.findings
    assert not report.ready
