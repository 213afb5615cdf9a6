"""The slurm_cluster fixture in another project: settings, reuse and failure reports."""

import re
import subprocess
import sys

import pytest

NOTE = """
import pytest

def note(cluster):
    with open("used", "a") as file:
        print(cluster.name, file=file)
"""


def test_a_project_that_does_not_use_it_imports_next_to_nothing(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_modules():
            tops = {name.partition(".")[0] for name in sys.modules}
            assert not tops & {"docker", "paramiko", "pydantic", "typer", "rich", "filelock"}
            assert sorted(name for name in sys.modules if name.startswith("slurmbed")) == [
                "slurmbed", "slurmbed.pytest_plugin", "slurmbed.pytest_plugin.settings"
            ]
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_equal_specs_share_a_cluster_that_is_reset_between_tests(project):
    project.pytester.makepyfile(
        NOTE
        + """
def test_1_litters(slurm_cluster):
    note(slurm_cluster)
    slurm_cluster.sbatch("#!/bin/sh\\nsleep 1000")
    slurm_cluster.run("touch litter", check=True)
    slurm_cluster.node("n1").drain()

@pytest.mark.slurm_cluster(fresh=True)
def test_2_is_fresh(slurm_cluster):
    note(slurm_cluster)
    assert slurm_cluster.sbatch("#!/bin/sh\\ntrue").id == 1

@pytest.mark.slurm_cluster(nodes=[{"count": 1}])
def test_3_spells_the_same_spec_otherwise(slurm_cluster):
    note(slurm_cluster)
    assert slurm_cluster.jobs() == []
    assert slurm_cluster.run("ls litter").returncode
    assert slurm_cluster.sbatch("#!/bin/sh\\ntrue").wait("COMPLETED").id > 1
    slurm_cluster.run("echo mine >>/etc/group", user="root", check=True)

def test_4_follows_a_change_that_stays(slurm_cluster):
    note(slurm_cluster)
    assert slurm_cluster.run("grep -x mine /etc/group").returncode
    slurm_cluster.stop()
"""
    )
    result = project.run("-rP")
    result.assert_outcomes(passed=4)
    result.stdout.fnmatch_lines(["*cannot be used again: on submit, /etc/group was changed"])
    first, fresh, third, fourth = project.lines("used")
    assert first == third and len({first, fresh, fourth}) == 3
    assert not project.remains()


def test_markers_override_settings_which_override_the_file(project):
    pytester = project.pytester
    pytester.makefile(".toml", other="nodes = 4\n[conf]\nKillWait=1\nMinJobAge=101\nWaitTime=11")
    pytester.makefile(".txt", data="from the rootdir")
    pytester.makeini(
        """
        [pytest]
        addopts = --strict-markers
        slurmbed_file = other.toml
        slurmbed_cluster =
            nodes = 3
            conf.MinJobAge = 102
            files."/opt/data" = {path = "data.txt"}
        """
    )
    pytester.makepyfile(
        """
        import pytest

        pytestmark = pytest.mark.slurm_cluster(2, conf={"WaitTime": 12})

        @pytest.fixture(autouse=True)
        def elsewhere(monkeypatch, tmp_path):
            monkeypatch.chdir(tmp_path)

        @pytest.mark.slurm_cluster(1)
        @pytest.mark.parametrize("slurm_cluster", [{"conf": {"MaxArraySize": 13}}], indirect=True)
        def test_layers(slurm_cluster):
            assert slurm_cluster.nodes == ["n1"]
            show = "scontrol show config | grep -E '^(KillWait|MaxArraySize|MinJobAge|WaitTime) '"
            lines = slurm_cluster.run(show).stdout.splitlines()
            assert [line.split()[2] for line in lines] == ["1", "13", "102", "12"]
            assert slurm_cluster.host("n1").read("/opt/data") == "from the rootdir"
        """
    )
    project.run(f"--slurmbed-versions={project.slurm}").assert_outcomes(passed=1)


def test_every_test_runs_on_each_version_unless_it_names_one(project):
    project.pytester.makepyfile(
        test_versions="""
        import pytest

        def test_any(slurm_cluster, request):
            version = request.node.name.partition("[")[2].rstrip("]")
            assert slurm_cluster.run("srun --version").stdout.split()[1].startswith(version)

        @pytest.mark.slurm_cluster(slurm="24.11")
        def test_pinned(slurm_cluster):
            assert slurm_cluster.slurm == "24.11"

        def test_without():
            pass
        """
    )
    result = project.run("-v", "--slurmbed-versions=24.11,26.05")
    assert re.findall(r"::(\S+) PASSED", result.stdout.str()) == [
        "test_any[24.11]",
        "test_any[26.05]",
        "test_pinned",
        "test_without",
    ]


@pytest.mark.slow
def test_a_worker_holds_no_more_clusters_than_its_limit(project):
    project.pytester.makeini("[pytest]\nslurmbed_max_clusters = 1")
    project.pytester.makepyfile(
        NOTE
        + """
from slurmbed import Cluster, SpecError

def test_first(slurm_cluster):
    note(slurm_cluster)

@pytest.mark.slurm_cluster(conf={"KillWait": 2})
def test_second(slurm_cluster):
    with open("used") as file, pytest.raises(SpecError, match="unknown cluster"):
        Cluster.attach(file.read().strip())
"""
    )
    project.run().assert_outcomes(passed=2)


def test_bad_arguments_are_explained_without_a_traceback(project):
    project.pytester.makepyfile(
        """
        import pytest

        @pytest.mark.parametrize("slurm_cluster", [
            {"node": 1}, {"runtime": "absent.lua"}, {"fresh": "yes"}, {"slurm": "1.0"}, 3,
            *[{"engine": "unix:///absent/docker.sock"}] * 3,
        ], indirect=True)
        def test_bad(slurm_cluster):
            pass

        @pytest.mark.slurm_cluster(1, "24.11")
        def test_positional(slurm_cluster):
            pass
        """
    )
    result = project.run()
    result.assert_outcomes(errors=9)
    result.stdout.fnmatch_lines(
        [
            "slurm_cluster: *unknown option 'node'; did you mean 'nodes'?",
            "slurm_cluster: cannot read runtime *absent.lua*",
            "slurm_cluster: fresh is True or False, not 'yes'",
            "slurm_cluster: *unknown Slurm version '1.0'*",
            "slurm_cluster: its parameter is a dict*",
            "slurm_cluster: cannot reach the engine*",
            "slurm_cluster: cannot reach the engine*",
            "slurm_cluster: this cluster did not boot for earlier tests: cannot reach the engine*",
            "slurm_cluster: the marker takes the nodes, and all else by keyword",
        ]
    )
    result.stdout.no_fnmatch_line("*raise *")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("slurmbed_cluster = nodes", "*slurmbed_cluster is not valid TOML*"),
        ("slurmbed_max_clusters = 0", "*slurmbed_max_clusters is '0'*"),
        ("slurmbed_file = absent.toml", "*cannot read the cluster's file*absent.toml*"),
    ],
)
def test_bad_settings_are_explained(project, setting, message):
    project.pytester.makeini(f"[pytest]\n{setting}")
    project.pytester.makepyfile("def test_one(slurm_cluster): pass")
    result = project.pytester.runpytest_inprocess()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([message])


def test_a_report_shows_its_own_test_alone_and_keep_keeps_the_cluster(project):
    project.pytester.makefile(
        ".lua",
        runtime="""
        local function note(id) slurm.log_info("hook for %s", id) return slurm.SUCCESS end
        slurm_runtime_setup, slurm_runtime_cleanup = note, note
        slurm_runtime_task_init, slurm_runtime_run = note, note
        """,
    )
    project.pytester.makepyfile(
        """
        import pytest

        pytestmark = pytest.mark.slurm_cluster(runtime="runtime.lua")

        def test_earlier(slurm_cluster):
            slurm_cluster.run("srun -J earlier true", check=True)

        @pytest.mark.xfail
        def test_expected(slurm_cluster):
            assert False

        def test_later(slurm_cluster):
            slurm_cluster.run("srun -J later false; sbatch -J waiting -H --wrap true")
            slurm_cluster.sbatch("#!/bin/sh\\necho so far; echo no luck >&2; false", "-eerr").wait()
            slurm_cluster.node("n1").drain("a bad fan")
            slurm_cluster.run("exit 7", check=True)
        """
    )
    result = project.run("-n1", "--slurmbed-keep", "--junitxml=report.xml")
    result.assert_outcomes(passed=1, xfailed=1, failed=1)
    (kept,) = project.names()
    result.stdout.fnmatch_lines(
        [
            "E *CommandError: `exit 7` exited with 7",
            "*- Output of failed Slurm jobs -*",
            "sbatch: 4 is FAILED (NonZeroExitCode, exit code 1), on n1",
            "    so far",
            "    no luck",
            "later: 2 is FAILED*",
            "*- Slurm jobs -*",
            "2 *user1 *FAILED *1 *n1 *later",
            "3 *user1 *PENDING *JobHeldUser *waiting",
            "*- Slurm nodes -*",
            "n1 *DRAIN* a bad fan",
            "*- Slurm trace -*",
            "* n1 *call *2.0 *setup*",
            "*- Slurm logs -*",
            "controller slurmctld: *JobId=2*",
            f"slurmbed: *test_later: the cluster was kept*slurmbed ssh --name {kept}*",
        ]
    )
    for absent in (r".* earlier$", r".*JobId=1\b", r".* call +1\.0 ", r".*host\.py"):
        result.stdout.no_re_match_line(absent)
    assert "a bad fan" in (project.pytester.path / "report.xml").read_text()
    look = [sys.executable, "-m", "slurmbed", "exec", "--name", kept, "squeue -h -o %j"]
    assert subprocess.check_output(look, text=True, stdin=subprocess.DEVNULL) == "waiting\n"


def test_wider_fixtures_keep_their_state_and_report_for_the_tests_that_use_them(project):
    head = NOTE + 'pytestmark = pytest.mark.slurm_cluster(conf={"KillWait": 3})\n'
    project.pytester.makepyfile(
        test_a=head
        + """
@pytest.fixture(scope="module")
def job(slurm_cluster_module):
    return slurm_cluster_module.sbatch("#!/bin/sh\\necho no luck; false").wait()

def test_first(job, slurm_cluster_module, slurm_cluster_session):
    note(slurm_cluster_module), note(slurm_cluster_session)
    assert "= 3 sec" in slurm_cluster_module.run("scontrol show config | grep KillWait").stdout
    slurm_cluster_session.run("touch stays", check=True)

def test_fails(job):
    assert job.state == "COMPLETED"

def test_fails_without_a_cluster():
    assert False
""",
        test_b=head
        + """
def test_next_module(slurm_cluster_module, slurm_cluster_session):
    note(slurm_cluster_module), note(slurm_cluster_session)
    assert slurm_cluster_module.jobs() == []
    slurm_cluster_session.run("ls stays", check=True)
""",
    )
    result = project.run()
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(["*_ test_fails _*", "    no luck", "*_ test_fails_without*"])
    assert result.stdout.str().count("- Slurm jobs -") == 1
    result.stdout.no_fnmatch_line("*may be lost*")
    module, session, *again = project.lines("used")
    assert module != session and again == [module, session]
    assert not project.remains()


def test_a_tests_clusters_of_any_scope_have_one_version(pytester):
    pytester.makepyfile(
        test_any="""
        def test_module(slurm_cluster_module): pass
        def test_all(slurm_cluster, slurm_cluster_module, slurm_cluster_session): pass
        """,
        test_pinned="""
        import pytest
        pytestmark = pytest.mark.slurm_cluster(slurm="24.11")
        def test_pinned(slurm_cluster_module): pass
        """,
    )
    result = pytester.runpytest_inprocess("--collect-only", "-q", "--slurmbed-versions=22.05,26.05")
    assert re.findall(r"::(\S+)", result.stdout.str()) == [
        *("test_module[22.05]", "test_all[22.05]", "test_module[26.05]", "test_all[26.05]"),
        "test_pinned",
    ]


@pytest.mark.slow
def test_a_report_survives_a_dead_controller(project):
    project.pytester.makepyfile(
        """
        def test_breaks(slurm_cluster):
            slurm_cluster.run("sbatch -H --wrap true")
            slurm_cluster.host("controller").kill()
            assert False
        """
    )
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*no slurmctld runs*", "*has no power*", "*slurmctld: *JobId=1*"])
    result.stdout.no_fnmatch_line("*slurmctld version*")
    assert not project.remains()


def test_warm_clusters_serve_the_next_run_until_their_spec_changes(project):
    project.pytester.makeini("[pytest]\nslurmbed_max_clusters = 1")
    project.pytester.makepyfile(
        NOTE
        + """
def test_one(slurm_cluster):
    note(slurm_cluster)
    assert slurm_cluster.jobs() == []
    slurm_cluster.sbatch("#!/bin/sh\\nsleep 1000")
"""
    )
    project.run("--slurmbed-warm").assert_outcomes(passed=1)
    (warm,) = project.names()
    meddle = [sys.executable, "-m", "slurmbed", "exec", "--name", warm, "sbatch -H --wrap true"]
    subprocess.run(meddle, check=True, stdin=subprocess.DEVNULL)
    project.run("--slurmbed-warm").assert_outcomes(passed=1)
    assert project.lines("used") == [warm, warm]

    project.run("--slurmbed-warm", "-oslurmbed_cluster=conf.KillWait=2").assert_outcomes(passed=1)
    assert project.names() == project.lines("used")[2:] != [warm]
