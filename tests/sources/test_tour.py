"""A little of everything, on each Slurm that the rest of the suite does not run on."""

import json
import re
import tarfile
from pathlib import Path

import bases
import pytest

from slurmbed import Cluster, rehearse, replay
from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.model.build import BUILT_IN
from slurmbed.model.spec.model import Spec

SCRIPT = Path(__file__).parents[2] / "cluster/slurmbed/cli/demo.lua"
SITE = """ClusterName=tour
SlurmctldHost=head
ProctrackType=proctrack/cgroup
NodeName=c[01-40] CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


def pytest_generate_tests(metafunc):
    option = metafunc.config.option
    others = [name for name in BUILT_IN if name != option.slurm]
    others.append(pytest.param("stripped", marks=pytest.mark.slow))
    names = option.slurmbed_versions if option.base or option.core else others
    metafunc.parametrize("slurm", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def slurm(request):
    return bases.stripped() if request.param == "stripped" else request.param


@pytest.fixture(scope="module")
def build(slurm):
    return provision.look(discovery.connect(), Spec(slurm=slurm), slurm)


@pytest.fixture(scope="module")
def c(slurm):
    with Cluster(nodes=2, slurm=slurm, runtime=SCRIPT, features=["accounting"]) as cluster:
        yield cluster


def out(c, command, **options):
    return c.run(command, check=True, **options).stdout


def test_it_is_the_slurm_that_was_named(c, slurm, build):
    assert out(c, "sinfo -V").split()[-1] == build.version
    assert c.slurm == str(build.release) and set(c.versions.values()) == {c.slurm}
    assert build.lacks.keys() == BUILT_IN.get(slurm, build).lacks.keys()


def test_steps_of_every_kind_go_through_runtime_lua(c):
    assert sorted(out(c, "srun -N1 hostname : -N1 hostname").split()) == ["n1", "n2"]
    with c.terminal("salloc -w n2") as terminal:
        terminal.expect("user1@n2")
        terminal.send("exit")
        terminal.wait()
    ran = {re.sub(r"^\d+", "", call.id): call.host for call in c.calls(hook="run")}
    assert ran == {"+0.0": "n1", "+1.0": "n2", ".interactive": "n2"}
    assert len({call.hook for call in c.calls()}) == 9


def test_a_job_is_accounted_for(c):
    job = c.sbatch("#!/bin/sh\nsrun id -un\nexit 3", "-N2", "-Ja b").wait("FAILED")
    assert (job.output, job.exit_code, job.nodes) == ("user1\n" * 2, 3, ["n1", "n2"])
    record = f"sacct -nPX -j {job.id} -o JobName,State,ExitCode"
    # A step's record can come first, and slurmdbd then has a job of another name for a while.
    until = f"until {record} | grep FAILED | grep -v ^allocation; do sleep 0.1; done"
    assert out(c, until) == "a b|FAILED|3:0\n"


def test_a_published_script_reaches_every_host(c, tmp_path):
    hook = """
    function slurm_runtime_run() require("posix").exec("/bin/echo", {"from", "lua"}) end"""
    (tmp_path / "runtime.lua").write_text(SCRIPT.read_text() + hook)
    assert not c.publish(tmp_path / "runtime.lua").stale
    assert out(c, "srun -N2 false") == "from lua\n" * 2
    c.publish(SCRIPT)


def test_faults_show_and_a_reset_undoes_all(c):
    with c.host("n1").skew_clock(-100):
        start, seen, end = map(int, out(c, "date +%s; srun -w n1 date +%s; date +%s").split())
        assert start <= seen + 100 <= end
    c.sbatch("#!/bin/sh\nsleep 1000", "-w", "n1").wait("RUNNING")
    c.host("n2").cut_off()
    assert c.run(": </dev/tcp/controller/6817", on="n1").returncode == 0
    assert c.run("timeout 1 bash -c ': </dev/tcp/controller/6817'", on="n2").returncode
    c.reset()
    # A new cluster would count its jobs from 1 again.
    assert int(out(c, "srun printenv SLURM_JOB_ID")) > 1
    assert (c.faults(), sorted(out(c, "srun -N2 hostname").split())) == ([], ["n1", "n2"])


def test_a_bundle_names_the_build(c, build, tmp_path):
    c.save_bundle(tmp_path / "b.tar.gz")
    with tarfile.open(tmp_path / "b.tar.gz") as archive:
        index = json.load(archive.extractfile("slurmbed-bundle/bundle.json"))
        page = archive.extractfile("slurmbed-bundle/timeline.html").read().decode()
    assert {host["build"] for host in index["hosts"].values()} == {str(build)}
    assert index["spec"]["slurm"] == str(build.release) and str(build) in page


def test_a_site_is_rehearsed(slurm, build, tmp_path):
    (tmp_path / "slurm.conf").write_text(SITE)
    report = rehearse(tmp_path, slurm=slurm, max_nodes=2)
    assert report.ready and {check.outcome for check in report.checks} <= {"passed", "skipped"}
    assert (report.slurm, report.build) == (str(build.release), str(build))
    assert str(build) in str(report) and str(build) in report.to_junit()


def test_a_workload_is_replayed(slurm, tmp_path):
    (tmp_path / "slurm.conf").write_text(SITE.replace("01-40", "1-2"))
    # In the Standard Workload Format: two jobs of an hour, which each need all CPUs.
    rows = (f"{id} {id} -1 3600 8 -1 -1 8 7200 -1 1 1 1 -1 -1 -1 -1 -1\n" for id in (1, 2))
    (tmp_path / "jobs.swf").write_text("".join(rows))
    first, second = replay(tmp_path, tmp_path / "jobs.swf", slurm=slurm).jobs
    assert [each.end - each.start for each in (first, second)] == [3600, 3600]
    assert 0 <= second.start - first.end <= 60


def test_light_nodes(slurm):
    with Cluster(3, light=True, slurm=slurm, runtime=SCRIPT) as c:
        c.host("n2").reboot()
        assert c.publish(conf={"KillWait": 7}).stale == {}
        assert sorted(out(c, "srun -N3 hostname", on="n3").split()) == ["n1", "n2", "n3"]
        assert {call.host for call in c.calls() if call.hook == "run"} == {"n1", "n2", "n3"}
