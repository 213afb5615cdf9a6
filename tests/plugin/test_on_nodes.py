"""`slurmbed pytest`: a suite that runs inside the cluster."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import pytest

from slurmbed import Cluster
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.on_nodes.project import Project, find_root

RUNTIME = """
local function ok() return slurm.SUCCESS end
slurm_runtime_cleanup, slurm_runtime_task_init, slurm_runtime_run = ok, ok, ok
function slurm_runtime_setup()
    return io.open("/home/user1/refuse") and slurm.ERROR or slurm.SUCCESS
end
"""
SUITE = """
import os, socket, subprocess, pytest
import mine

@pytest.mark.parametrize("each", range(6))
def test_where(each, record_property):
    assert mine.VALUE == 42
    record_property("host", socket.gethostname())
    record_property("step", os.environ["SLURMBED_JOB_ID"] + ".0")

def test_steps_and_jobs_have_room(tmp_path):
    subprocess.run(["srun", "-N3", "touch", tmp_path / "seen"], check=True)
    subprocess.run(["sbatch", "--wait", "--wrap", f"rm {tmp_path}/seen"], check=True)

def test_fails():
    print("some output")
    assert 1 == 2

def test_crashes():
    os._exit(1)

@pytest.mark.slurm_cluster(nodes=1)
def test_nested(slurm_cluster):
    pass
"""


@pytest.fixture(scope="module")
def shared(slurm, tmp_path_factory):
    (runtime := tmp_path_factory.mktemp("nodes") / "runtime.lua").write_text(RUNTIME)
    with Cluster(slurm=slurm, runtime=runtime) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    shared.reset()
    return shared


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def with_path(*folders):
    entries = [*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": ":".join(entries)}


def test_workers_are_tasks_on_every_node_and_results_come_back(cli, cluster, tmp_path):
    ini = "[pytest]\naddopts = --strict-markers --strict-config\nslurmbed_max_clusters = 2"
    files = {"pytest.ini": ini, "src/mine.py": "VALUE = 42", "tests/test_it.py": SUITE}
    root = write(tmp_path / "my project", files)
    junit = tmp_path / "new/junit.xml"
    where = {"cwd": root / "tests", "env": with_path(root / "src")}

    done = cli("pytest", "--name", cluster.name, "-n", "auto", f"--junitxml={junit}", **where)

    assert done.returncode == 1, done.stderr
    output = pytest.LineMatcher(done.stdout.splitlines())
    output.fnmatch_lines(["3 workers ?10 items?", "slurm_cluster is not available under*"])
    output.fnmatch_lines(["E *assert 1 == 2", "some output", "*- Slurm node -*", "n[123]"])
    output.fnmatch_lines(["*tests by node*", "n[123]: tests/test_it.py::test_fails"])
    output.fnmatch_lines([f"*generated xml file: {junit} *", "*2 failed, 7 passed*1 error*"])
    cases = [
        {each.get("name"): each.get("value") for each in case.iter("property")}
        for case in ElementTree.parse(junit).iter("testcase")
        if case.get("name").startswith("test_where")
    ]
    assert {(case["slurm_node"], case["host"]) for case in cases} == {(n, n) for n in cluster.nodes}
    (step,) = {case["step"] for case in cases}
    runs = [call for call in cluster.calls() if (call.hook, call.id) == ("run", step)]
    assert sorted(call.host for call in runs) == cluster.nodes
    assert cluster.job(int(float(step))).wait().state == "COMPLETED"
    assert cluster.run("ls -A").stdout == ""

    again = cli("pytest", "--name", cluster.name, "--lf", "-khello or fails", "-q", **where)
    assert "1 failed in" in again.stdout


def test_it_boots_from_the_projects_file_and_finds_tests_from_elsewhere(cli, slurm, tmp_path):
    suite = "import os\ndef test_it(): assert os.environ['SLURM_X'] == '3' == os.environ['X']"
    files = {"slurmbed.toml": 'nodes = [{names = "gpu1", cpus = 2}]', "test_it.py": suite}
    write(tmp_path / "project", files)
    (cwd := tmp_path / "elsewhere").mkdir()
    arguments = ["-n3", "../project/test_it.py::test_it", "--junitxml", "out.xml"]
    done = cli("pytest", "--slurm", slurm, "--srun=--export=ALL,X=3,SLURM_X=3", *arguments, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "gpu1: test_it.py::test_it" in done.stdout
    assert 'value="gpu1"' in (cwd / "out.xml").read_text()


def test_coverage_and_fetched_files_come_back_with_local_paths(cli, cluster, tmp_path):
    suite = """
import pathlib, mine, pytest
@pytest.mark.parametrize("each", "abc")
def test_it(each):
    pathlib.Path("out/deep").mkdir(parents=True, exist_ok=True)
    pathlib.Path(f"out/deep/{each}.png").write_text(getattr(mine, each)())
    pathlib.Path("out/unwanted").touch()
    pathlib.Path("out/closed.png").touch(0)
"""
    mine = "".join(f"def {each}():\n    return '{each}'\n" for each in "abcd")
    files = {
        "tox.ini": "[coverage:html]\ndirectory = pages",
        "src/mine.py": mine,
        "test_it.py": suite,
    }
    root = write(tmp_path / "R&D 1", files)
    # In the project and on PYTHONPATH, the plugin needs no image of its own.
    install = ["install", "-q", "--no-deps", f"--target={root}/libs", "pytest-cov", "coverage"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    where = {"cwd": root, "env": with_path(root / "src", root / "libs")}
    run = ["pytest", "--name", cluster.name, "--cov=src", "--cov-report=xml"]
    more = ["--cov-report=html", f"--cov-report=json:{tmp_path}/new/c.json", "--fetch=**/*.png"]

    done = cli(*run, "-n2", "-knot c]", *more, "--fetch=none*", **where)

    assert done.returncode == 0, done.stdout + done.stderr
    assert f"written to file {root}/coverage.xml" in done.stdout
    assert "closed.png: Permission denied" in done.stderr
    assert "nothing matches --fetch 'none*'" in done.stderr
    assert sorted(path.name for path in root.glob("out/**/*")) == ["a.png", "b.png", "deep"]
    report = json.loads((tmp_path / "new/c.json").read_text())
    assert report["files"]["src/mine.py"]["missing_lines"] == [6, 8]
    assert ElementTree.parse(root / "coverage.xml").findtext(".//source") == f"{root}/src"
    assert (root / "pages/index.html").exists()

    done = cli(*run, "--cov-append", "-kc]", **where)
    assert done.returncode == 0, done.stdout + done.stderr
    local = [sys.executable, "-m", "coverage", "report", "--show-missing"]
    table = subprocess.check_output(local, text=True, **where)
    assert table.splitlines()[2].split() == ["src/mine.py", "8", "1", "88%", "8"]


OWN_JOBS = """
import json, os, subprocess

def run(line):
    return subprocess.check_output(line, shell=True, text=True)

def test_it(tmp_path):
    os.chdir(tmp_path)
    seen = {"env": sorted(name for name in os.environ if not name.startswith("PYTEST_XDIST"))}
    run("sbatch --wait -o out --wrap 'srun echo ran'")
    seen["sbatch"] = run("cat out")
    seen["srun"] = run("srun printenv SLURM_JOB_NAME SLURM_JOB_NUM_NODES SLURM_STEP_ID")
    seen["salloc"] = run("salloc -N2 srun printenv SLURM_NTASKS")
    seen["whole nodes"] = run("srun -N3 --exclusive --mem=0 echo ran")
    print("SEEN", json.dumps(seen))
"""


def test_a_test_sees_the_same_on_a_node_as_on_the_submit_host(cli, cluster, tmp_path):
    def seen(workers):
        done = cli("pytest", "--name", cluster.name, "-rP", "-n", workers, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout.partition("SEEN ")[2].splitlines()[0])

    write(tmp_path, {"test_it.py": OWN_JOBS})
    on_submit, on_node = seen("0"), seen("auto")
    on_node["env"].remove("SLURMBED_JOB_ID")
    assert on_node == on_submit
    assert (on_node["sbatch"], on_node["srun"]) == ("ran\n", "printenv\n1\n0\n")
    assert cluster.run("pgrep -u user1 python", on="n1").stdout == ""


@pytest.mark.slow
def test_a_test_that_cancels_all_its_jobs_keeps_its_worker(cli, cluster, tmp_path):
    suite = """
import subprocess
def test_it():
    line = "scancel --me && until [ -z $(squeue -ho %i) ]; do sleep 0.1; done"
    subprocess.run(line, shell=True, check=True)
"""
    done = cli("pytest", "--name", cluster.name, cwd=write(tmp_path, {"test_it.py": suite}))
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_a_test_can_fill_every_cpu_with_jobs(cli, cluster, tmp_path):
    suite = """
import subprocess
def test_it():
    line = '''cpus=$(sinfo -ho %C | cut -d/ -f4)
    for _ in $(seq $cpus); do sbatch --wrap 'sleep infinity'; done
    until [ $(squeue -h -tR -n wrap | wc -l) = $cpus ]; do sleep 0.5; done'''
    subprocess.run(line, shell=True, check=True)
"""
    done = cli("pytest", "--name", cluster.name, cwd=write(tmp_path, {"test_it.py": suite}))
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_runtime_that_refuses_the_step_is_reported(cli, cluster, tmp_path):
    cluster.run("touch refuse", check=True)
    done = cli("pytest", "--name", cluster.name, cwd=write(tmp_path, {"test_it.py": ""}))
    assert done.returncode == pytest.ExitCode.INTERNAL_ERROR
    assert "srun: error" in done.stderr and "the workers did not start" in done.stderr


def test_ctrl_c_ends_the_job_and_brings_back_what_there_is(cluster, tmp_path):
    suite = """
import pathlib, threading, pytest
@pytest.fixture
def tidy():
    yield
    pathlib.Path("/home/user1/hanging").unlink()
def test_passes(): pass
def test_hangs(tidy):
    pathlib.Path("/home/user1/hanging").touch()
    threading.Event().wait()
"""
    write(tmp_path, {"test_it.py": suite})
    argv = [sys.executable, "-m", "slurmbed", "pytest", "--name", cluster.name, "--junitxml=j.xml"]
    with subprocess.Popen(argv, cwd=tmp_path, stdin=subprocess.DEVNULL) as run:
        started = lambda: NotYet("") if cluster.run("ls hanging").returncode else None  # noqa: E731
        wait_for("the test to start", started, 300)
        run.send_signal(signal.SIGINT)
    assert run.returncode == pytest.ExitCode.INTERRUPTED
    assert cluster.run("ls -A").stdout == ""
    assert "test_passes" in (tmp_path / "j.xml").read_text()
    cluster.jobs()[0].wait()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--name", "x", "--nodes", "2"], "--name takes a running"),
        (["--srun", "'"], "--srun"),
        (["--fetch", "../*"], "--fetch takes a glob of files in the project"),
    ],
)
def test_bad_options_are_refused(cli, tmp_path, arguments, message):
    done = cli("pytest", *arguments, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize(
    ("cwd", "arguments", "root"),
    [
        ("marked/tests", [], "marked"),
        ("plain", ["tests"], "plain"),
        ("plain", ["../marked/tests/test_a.py::test_b", "-k", "tests"], "marked"),
        ("marked", ["--basetemp", "../plain", "--junitxml", "../plain/old.xml"], "marked"),
        ("marked", ["../plain/tests"], "plain/tests"),
    ],
)
def test_the_root_is_found(tmp_path, cwd, arguments, root):
    names = ["marked/tox.ini", "marked/tests/test_a.py", "plain/tests/a.py", "plain/old.xml"]
    write(tmp_path, dict.fromkeys(names, ""))
    assert find_root(tmp_path / cwd, arguments) == tmp_path / root


@pytest.mark.parametrize(
    ("given", "inside"),
    [
        ("/src/app/tests/a.py::t[x=/y]", "/copy/tests/a.py::t[x=/y]"),
        ("--rootdir=/src/app", "--rootdir=/copy"),
        ("tests/a.py", "tests/a.py"),
        ("/src/application", "/src/application"),
        ("", ""),
    ],
)
def test_paths_in_the_project_are_translated(given, inside):
    project = Project(Path("/src/app"), Path("/src/app"), PurePosixPath("/copy"))
    assert project.translate(given) == inside
