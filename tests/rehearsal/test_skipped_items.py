"""Items that Slurm skips without a word, and plugins that the model never loads."""

from pathlib import Path

import pytest

import slurmbed
from slurmbed.model.build import BUILT_IN, Build
from slurmbed.model.release import Release
from slurmbed.model.site import model
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec import site as site_options
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.site_run import folded
from slurmbed.sites.rehearse.validation import dropped_plugins, skipped_items, static_checks
from slurmbed.sites.rehearse.validation.known_items import LISTS, SHORTENED

HEAD = "ClusterName=c\nSlurmctldHost=ctl\n"
TAIL = "NodeName=n1\nPartitionName=p Nodes=ALL Default=YES\n"
KNOWN = {
    SHORTENED.get(word, word)
    for lists in LISTS.values()
    for key, items in lists.items()
    for word in (key, *items.split())
}


def judged(make_site, line, release="24.11", more=(), without=(), files=None):
    site = read_site(make_site(f"{HEAD}{line}\n{TAIL}", files or {}))
    build = skipped_items.BuildItems({*KNOWN, *more} - {*without}, Release.parse(release))
    return list(skipped_items.find(site, build))


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("SchedulerParameters=defer,bf_contineu", "Did you mean bf_continue?"),
        ("schedulerparameters=bf_windwo=4320", "Did you mean bf_window=VALUE?"),
        ("SchedulerParameters=bf_window", "Did you mean bf_window=VALUE?"),
        ("SchedulerParameters=bf_window:60", "Did you mean bf_window=VALUE?"),
        ("SchedulerParameters=interval=5", "Did you mean bf_interval=VALUE?"),
        ("SchedulerParameters=kill_invalid_depend", "Move kill_invalid_depend to Dependency"),
        ("SlurmctldParameters=configless", "Did you mean enable_configless?"),
        ("SlurmdParameters=my_conmgr_threads=2", "Did you mean conmgr_threads=VALUE?"),
        ("LaunchParameters=Use_Interactive_Step", "Did you mean use_interactive_step?"),
        ("JobAcctGatherParams=OverMemoryKills", "Did you mean OverMemoryKill?"),
        ("JobAcctGatherFrequency=30,enrgy=5", "Did you mean energy=VALUE?"),
        ("PriorityFlags=NO_FAIRTREE", "Did you mean NO_FAIR_TREE?"),
        ("PrivateData=jobs,usres", "Did you mean users?"),
        ("MCSParameters=enforcd,select:a|b", "Did you mean enforced?"),
        ("AuthInfo=/run/munge/socket,ttl=5", "Correct it: "),
        ("NodeName=x Parameters=allow_ecors", "Did you mean allow_ecores?"),
    ],
)
def test_a_skipped_item_is_an_error_with_its_likely_spelling(make_site, line, fix):
    (found,) = judged(make_site, line)
    assert (found.label, found.file, found.line) == ("error (Slurm ignores it)", "slurm.conf", 3)
    assert found.fix.startswith(fix)


@pytest.mark.parametrize(
    "line",
    [
        "SchedulerParameters=BF_CONTINUE,,bf_window=60,enable_hetjob_steps",
        "SchedulerParameters=bf_contineu\nSchedulerParameters=bf_continue",
        "SchedulerParameters=interval=5\nSchedulerType=sched/builtin",
        "SchedulerParameters=(null)",
        "SlurmdParameters=config_override",
        "PrivateData=job,Users",
        "AuthInfo=/run/munge/socket",
        "MCSParameters=ondemand,select:chem,lab",
        "JobAcctGatherFrequency=30",
        "SwitchParameters=vnis=1-9,job_vni,def_txqs=2",
        "PriorityParameters=anything",
    ],
)
def test_what_slurm_acts_on_is_no_fault(make_site, line):
    assert judged(make_site, line) == []


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("SchedulerParameters=defer_bacth", "takes for defer"),
        ("SchedulerParameters=bf_continue=no", "on whatever its value"),
        ("PriorityFlags=FAIR_TREE", "is the default"),
    ],
)
def test_an_item_that_misleads_but_is_not_lost_is_a_warning(make_site, line, said):
    (found,) = judged(make_site, line)
    assert found.severity == "warning" and said in found.message


def test_the_lists_of_other_files_are_judged(make_site):
    files = {
        "slurmdbd.conf": "Parameters=PreserveCaseUsr",
        "gres.conf": "Name=a Flags=ContOnly\nName=b Flags=CountOnly",
    }
    found = judged(make_site, "", files=files)
    assert [(each.file, each.line) for each in found] == [("slurmdbd.conf", 1), ("gres.conf", 1)]


def test_the_build_says_which_items_there_are(make_site):
    line = "SchedulerParameters=no_env_cache,bf_patched=3"
    (found,) = judged(make_site, line, more=["bf_patched="], without=["no_env_cache"])
    assert "no_env_cache, which Slurm 24.11 does not have" in found.message


def test_an_item_counts_where_it_is_the_tail_of_another_string(make_site):
    assert judged(make_site, "PreemptParameters=strict_order", without=["strict_order"]) == []
    line, more = "PreemptParameters=new_order", ["preempt_new_order"]
    assert judged(make_site, line, "27.05", more) == []
    assert len(judged(make_site, line, "24.11", more)) == 1


def test_a_later_release_may_have_moved_an_item(make_site):
    found = judged(make_site, "SlurmctldParameters=bf_continue,bf_contineu", "27.05")
    assert [each.severity for each in found] == ["warning", "error"]


@pytest.mark.parametrize(("release", "errors"), [("25.05", 0), ("25.11", 1)])
def test_case_matters_from_the_release_in_which_it_does(make_site, release, errors):
    assert len(judged(make_site, "SlurmctldParameters=RL_table_size=9", release)) == errors


def test_no_value_of_an_item_is_shown(make_site):
    (found,) = judged(make_site, "AuthAltParameters=jwt_kye=hunter22")
    assert "hunter22" not in repr(found)


PLUGINS = ("node_features_helpers", "namespace_tmpfs", "acct_gather_energy_rapl")


@pytest.mark.parametrize(
    ("line", "release", "own", "severities"),
    [
        ("NodeFeaturesPlugins=node_features/knl_generic,helpers", "26.05", False, ["error"]),
        ("JobContainerType=job_container/tmpfs", "26.05", False, []),
        ("JobContainerType=namespace/tmpfs", "24.11", False, ["error"]),
        ("AcctGatherEnergyType=acct_gather_energy/RAPL", "24.11", False, ["error"]),
        ("AcctGatherEnergyType=jobcomp/rapl", "24.11", False, ["error"]),
        ("JobCompType=jobcomp/kafka", "22.05", False, ["error"]),
        ("JobCompType=jobcomp/kafka", "24.11", False, []),
        ("JobCompType=jobcomp/kafka", "24.11", True, ["warning"]),
        ("MpiDefault=pmix_v4", "26.05", False, []),
    ],
)
def test_a_plugin_that_the_model_drops_is_held_against_the_build(
    make_site, line, release, own, severities
):
    site = read_site(folder := make_site(f"{HEAD}{line}\n{TAIL}"))
    contained = model.contain(site, site_options.parse({"path": folder}, Path())).site
    build = Build(release, "mine:1" if own else BUILT_IN[release].origin, plugins=PLUGINS)
    assert [each.severity for each in dropped_plugins.find(site, contained, build)] == severities


@pytest.mark.parametrize(("files", "errors"), [({}, 1), ({"namespace.yaml": "defaults: {}"}, 0)])
def test_namespaces_need_their_file(make_site, files, errors):
    site = read_site(make_site(f"{HEAD}NamespaceType=namespace/linux\n{TAIL}", files))
    assert len(static_checks.find(site, ())) == errors


def test_tls_needs_its_certificates(make_site):
    conf = f"{HEAD}TLSType=tls/s2n\nTLSParameters=ca_cert_file=/etc/pki/ca.pem\n{TAIL}"
    site = read_site(make_site(conf, {"ctld_cert.pem": ""}))
    (found,) = static_checks.missing_certificates(site, (), Release(26, 5))
    assert "needs ctld_cert_key.pem on" in found.message
    assert static_checks.missing_certificates(site, ["ctld_cert_key.pem"], Release(26, 5)) == []


def test_autodetect_full_came_in_26_05():
    assert ["full" in Release(*at).gpu_detectors for at in ((25, 11), (26, 5))] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "lacking"),
    [
        ("22.05", ["SlurmctldParameters has rl_table_size"]),
        ("24.11", []),
        ("26.05", ["LaunchParameters has mem_sort", "NodeFeaturesPlugins has knl_generic"]),
    ],
)
def test_each_release_says_what_it_has(make_site, release, lacking):
    lines = (
        "SchedulerParameters=bf_contineu,bf_window=60\nLaunchParameters=mem_sort\n"
        "SlurmctldParameters=rl_table_size=99\nNodeFeaturesPlugins=knl_generic\n"
        "AcctGatherEnergyType=acct_gather_energy/ipmi\n"
    )
    report = slurmbed.rehearse(make_site(HEAD + lines + TAIL), slurm=release)
    subjects = [found.subject for found in report.findings]
    assert subjects == ["SchedulerParameters has bf_contineu", *lacking], report.findings


def test_one_more_of_a_repeated_fault_changes_what_must_be_accepted():
    def subjects(count):
        texts = {line: f"Flags has x{line}" for line in range(1, count + 1)}
        found = [Finding("error", "gres.conf", n, text, subject=text) for n, text in texts.items()]
        return {finding.subject for finding in folded(found)}

    assert len(subjects(12)) == 10
    assert subjects(10) != subjects(11) != subjects(12)
