"""What is decided about a site without Slurm."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

import pytest

from slurmbed.model import loading
from slurmbed.model.plan.make import make_plan
from slurmbed.model.release import Release
from slurmbed.model.site import model
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec import site as site_options
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.startup import Message, Startup
from slurmbed.sites.rehearse.checks import Check, unrehearsed
from slurmbed.sites.rehearse.diagnosis import remedies
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.outcome import outcome_diff
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.probing import refusals
from slurmbed.sites.rehearse.validation import static_checks

HEAD = "ClusterName=c\nSlurmctldHost=ctl\n"
TAIL = "NodeName=n[1-3]\nPartitionName=p Nodes=ALL Default=YES\n"
DBD = "AccountingStorageType=accounting_storage/slurmdbd\n"
GPUS = HEAD + "GresTypes=gpu\nNodeName=a Gres=gpu:1 Features=old\nNodeName=b Gres=gpu:2\n" + TAIL
VALID = "KillWait=5\nMinJobAge=9\nWaitTime=0\nTreeWidth=8\n"


def gres_conf(folder, **run_options):
    run_options = site_options.parse({"path": folder, **run_options}, Path())
    scaled = model.scale(model.contain(read_site(folder), run_options), run_options)
    return [*filter(None, scaled.options["files"]["gres.conf"].decode().splitlines())]


@pytest.mark.parametrize("fails", [(1, 1, 0), (1, 1, 0, 1), (1, 1, 0, 0, 0, 0), (1, 0)])
def test_a_failure_that_comes_and_goes_is_laid_on_no_setting(make_site, fails):
    diagnosis, turns = Diagnosis(read_site(make_site(HEAD + VALID + TAIL))), itertools.cycle(fails)
    crash = Startup.crash("slurmctld", "SIGSEGV")
    diagnosis.settle(lambda site: crash if next(turns) else Startup(True, ()), ["slurm.conf"])
    assert [(each.severity, each.line) for each in diagnosis.findings] == [("error", None)]


def test_a_setting_that_a_message_only_happens_to_name_is_not_blamed(make_site):
    diagnosis = Diagnosis(read_site(make_site(HEAD + VALID + TAIL)))
    refusal = Startup(False, (Message("fatal", "no good, whatever KillWait is"),))
    diagnosis.settle(
        lambda s: refusal if s.setting("waittime") else Startup(True, ()), ["slurm.conf"]
    )
    assert [each.line for each in diagnosis.findings] == [5]


@pytest.mark.parametrize(
    ("lines", "files", "expected"),
    [
        (DBD + "AccountingStorageHost=localhost", {}, "warning slurm.conf:4: .*sacct"),
        (DBD, {}, "warning slurm.conf:3: .*unless it is set"),
        ("ControlAddr=127.0.0.1", {}, "error slurm.conf:3: .*on itself"),
        ("NodeName=x NodeAddr=127.0.0.1", {}, "warning slurm.conf:3: .*take x for itself"),
        ("JobCompType=jobcomp/kafka", {}, "error slurm.conf:3: .*needs JobCompLoc"),
        ("JobContainerType=job_container/tmpfs", {}, "error slurm.conf:3: .*job_container.conf"),
        (
            "AcctGatherProfileType=acct_gather_profile/hdf5",
            {"acct_gather.conf": "# ProfileHDF5Dir=/x"},
            "error slurm.conf:3: .*needs ProfileHDF5Dir",
        ),
        (
            DBD + "AccountingStorageHost=db",
            {"slurmdbd.conf": "DbdPort=7000"},
            "error slurmdbd.conf:1: .*6819",
        ),
        (
            "TaskPlugin=task/cgroup",
            {"cgroup.conf": "CgroupPlugin=disabled"},
            "error cgroup.conf:1: .*needs cgroups",
        ),
        ("GresTypes=gpu", {"gres.conf": "Name=gpu File=/dev/a"}, "warning gres.conf:1: .*no GPU"),
        ("AuthType=auth/slurm", {}, "warning slurm.conf:3: .*slurm.key"),
    ],
)
def test_a_fault_in_what_the_model_replaces_is_found(make_site, lines, files, expected):
    (finding,) = static_checks.find(read_site(make_site(f"{HEAD}{lines}\n{TAIL}", files)), ())
    assert re.match(expected, f"{finding.severity} {finding}")


def test_a_site_on_one_machine_may_use_localhost(make_site):
    conf = f"ClusterName=c\nSlurmctldHost=box(127.0.0.1)\n{DBD}NodeName=box\n"
    assert static_checks.find(read_site(make_site(conf)), ()) == []


def test_every_host_gets_every_file_with_its_mode(make_site):
    files = {"tool": b"\x7fELF\0", "values": "A=1", "lib/x": "1", "old": "JobCompPass=hunter2"}
    folder = make_site(f"{HEAD}Epilog=/etc/slurm/tool\n{TAIL}", files)
    (folder / "tool").chmod(0o750)
    (folder / "link").symlink_to(__file__)
    planned = make_plan(loading.load({"site": folder})).hosts["n1"].files
    modes = {path: file.mode for path, file in planned.items() if path.startswith("/etc/slurm/")}
    assert modes == {
        "/etc/slurm/tool": 0o750,
        "/etc/slurm/values": 0o644,
        "/etc/slurm/lib/x": 0o644,
    }


@pytest.mark.parametrize(
    "name",
    ["gres.conf.a", "gres-a.conf", "a_gres.conf", "hosts/a/gres.conf", "gres.d/a", "gres.conf.old"],
)
def test_a_node_reads_its_own_gres_conf_and_no_other(make_site, name):
    files = {name: "Name=gpu File=/dev/own", "gres.conf": "Name=gpu File=/dev/nvidia[0-1]"}
    files["gres.conf.bak"] = "Name=gpu File=/dev/stale"
    assert gres_conf(make_site(GPUS, files)) == [
        "NodeName=b,n[1-3] Name=gpu File=/dev/nvidia[0-1]",
        "NodeName=a Name=gpu File=/dev/own",
    ]


@pytest.mark.parametrize(
    ("text", "assume"), [("AutoDetect=full", []), ("Name=gpu File=/dev/one", ["gres.conf"])]
)
def test_nodes_can_have_the_gpus_that_slurm_conf_lists(make_site, text, assume):
    lines = gres_conf(make_site(GPUS, {"gres.conf": text}), assume=assume)
    assert [line for line in lines if "File" in line] == [
        "NodeName=a Name=gpu File=/dev/nvidia0",
        "NodeName=b Name=gpu File=/dev/nvidia0,/dev/nvidia1",
    ]


def test_a_way_to_detect_gpus_is_a_fault_in_a_release_without_it(make_site):
    site = read_site(make_site(GPUS, {"gres.conf": "AutoDetect=full"}))
    assert [each.line for each in static_checks.unknown_detectors(site, Release(24, 11))] == [1]
    assert static_checks.unknown_detectors(site, Release(26, 5)) == []


@pytest.mark.parametrize(
    ("said", "deliberate"),
    [
        ("Batch job submission failed: Unspecified error", True),
        ("too wide for u1, sorry\nBatch job submission failed: Invalid node name", True),
        ("Batch job submission failed: Access/permission denied", True),
        ("Batch job submission failed: Requested node configuration is not available", False),
        ("cli_filter.lua:3: nil\ncli_filter plugin terminated with error", False),
        ("job 1 is FAILED: Unspecified error", False),
    ],
)
def test_only_a_refusal_by_the_sites_script_is_deliberate(make_site, said, deliberate):
    lua = 'slurm.log_user("too wide for %s, sorry", name) return slurm.ESLURM_ACCESS_DENIED'
    site = read_site(make_site(f"{HEAD}JobSubmitPlugins=lua\n{TAIL}", {"job_submit.lua": lua}))
    assert refusals.is_deliberate(site, said) is deliberate


def test_a_correction_that_slurm_refuses_is_withdrawn(make_site):
    def trial(site):
        items = site.value("launchparameters").split(",")
        bad = [Message("fatal", f"Bad LaunchParameter: {e}") for e in items if e != "test_exec"]
        return Startup(not bad, (*bad,))

    diagnosis = Diagnosis(read_site(make_site(f"{HEAD}LaunchParameters=test_exe\n{TAIL}")))
    diagnosis.learn_names(["test_exe_", "test_exez", "test_exec"], [])
    assert diagnosis.settle(trial, ["slurm.conf"]) and diagnosis.stops == 1
    assert [each.fix for each in diagnosis.findings] == [
        "In LaunchParameters, write test_exec for test_exe."
    ]
    assert len(diagnosis.changes) == 1


@pytest.mark.parametrize(
    ("line", "said", "advice"),
    [
        ("PreemptMode=SUSPEND", "PreemptMode=SUSPEND requires GANG too", "=SUSPEND,GANG."),
        ("PriorityUsageResetPeriod=MONTH", 'Bad value "MONTH"', "write MONTHLY for MONTH."),
        ("HealthCheckNodeState=IDLE,ALL", "Invalid value ALL", "keep the rest. Its values include"),
        ("TaskPluginParam=Sched", "Bad TaskPluginParam: Sched", "None, Sockets, Cores"),
    ],
)
def test_a_fix_names_the_values_that_a_key_takes(make_site, line, said, advice):
    site = read_site(make_site(f"{HEAD}{line}\n{TAIL}"))
    pair, known = site.confs["slurm.conf"][2][0], remedies.KnownNames(["sche"])
    assert advice in remedies.remedy(site, pair, [Message("error", said)], known).advice


@pytest.mark.parametrize(("cause", "line"), [("GANG", 7), ("SUSPEND,GANG", 3)])
def test_a_partitions_value_is_not_laid_on_the_clusters(make_site, cause, line):
    def trial(site):
        values = [pair.value for each in site.confs["slurm.conf"] for pair in each]
        return Startup(True, (Message("error", "PreemptMode=GANG ignored"),) * (cause in values))

    own = "PartitionName=q PreemptMode=OFF\nPartitionName=r PreemptMode=GANG\n"
    diagnosis = Diagnosis(read_site(make_site(f"{HEAD}PreemptMode=SUSPEND,GANG\n{TAIL}{own}")))
    diagnosis.settle(trial, ["slurm.conf"])
    assert [each.line for each in diagnosis.findings] == [line]


def test_a_complaint_that_slurm_survives_is_not_taken_for_why_it_stopped(make_site):
    def trial(site):
        said = {"killwait": "Bad KillWait", "minjobage": "MinJobAge ignored, since it is low"}
        messages = (Message("error", text) for key, text in said.items() if site.setting(key))
        return Startup(not site.setting("killwait"), (*messages,))

    diagnosis = Diagnosis(read_site(make_site(HEAD + VALID + TAIL)))
    assert diagnosis.settle(trial, ["slurm.conf"]) and diagnosis.stops == 1
    assert {each.line: (each.severity, each.effect) for each in diagnosis.findings} == {
        3: ("error", "dies"),
        4: ("warning", "ignores"),
    }


@pytest.mark.parametrize("words", ["the model has none of its hosts", "no request reached it", "x"])
def test_what_strict_counts_does_not_depend_on_its_wording(words):
    checks = [Check("a", "skipped", words, untried=True), Check("b", "skipped", words)]
    findings = [Finding("warning", "c", 1, words, untried=True), Finding("warning", "d", 1, words)]
    changes = [Change("e", 1, words, "it"), Change("f", 1, words, "it", inherent=True)]
    assert [line[0] for line in unrehearsed(changes, checks, findings)] == ["e", "a", "c"]


def test_a_hang_is_not_searched_for_whatever_slurm_said(make_site):
    def count_starts(startup):
        starts = []
        diagnosis = Diagnosis(read_site(make_site(HEAD + VALID + TAIL)))
        assert not diagnosis.settle(lambda site: starts.append(site) or startup, ["slurm.conf"])
        return len(starts), diagnosis.findings[0].effect

    hang = Startup.hang("slurmctld")
    assert count_starts(replace(hang, messages=(Message("fatal", "reworded"),))) == (1, "")
    assert count_starts(replace(hang, hung=False)) == (3, "dies")


def test_a_crash_is_laid_on_its_setting_whatever_it_is_called(make_site):
    crash = Startup(False, (Message("fatal", "reworded", crash=True),), crashed="SIGSEGV")
    diagnosis = Diagnosis(read_site(make_site(HEAD + VALID + TAIL)))
    diagnosis.settle(lambda s: crash if s.setting("waittime") else Startup(True), ["slurm.conf"])
    (finding,) = diagnosis.findings
    assert finding.line == 5 and "crashes with WaitTime" in finding.fix


def test_a_needed_key_that_was_set_aside_is_not_also_missed(make_site):
    def start(site):
        said = {"": "ClusterName needs to be specified", "b@d": "Bad ClusterName b@d"}
        text = said.get(site.value("clustername"))
        return Startup(False, (Message("fatal", text),)) if text else Startup(True)

    diagnosis = Diagnosis(read_site(make_site(f"clustername=b@d\nSlurmctldHost=ctl\n{TAIL}")))
    assert diagnosis.settle(start, ["slurm.conf"])
    assert [finding.line for finding in diagnosis.findings] == [1]


@pytest.mark.parametrize("words", ["missed {}-9: x = 1", "0 requests reached line {}: x = 1"])
def test_untried_lines_that_moved_are_not_new(words):
    def report(line):
        finding = Finding("warning", "a.lua", line, words.format(line), untried=True)
        return Rehearsal("site", "24.11", (finding,))

    assert outcome_diff.compare(report(4), report(7)).unchanged == 1
