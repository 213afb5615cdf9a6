"""When Python starts, and what happens when a runtime or the bridge cannot."""

import contextlib

import pytest
from runtime_case import FILES, Case

from slurmbed import BootError, Cluster, SpecError

LIB = "/usr/lib/slurmbed"
HOOKS = (FILES / "scripted.lua").read_text().partition("local case")[0]


@contextlib.contextmanager
def hidden(cluster, host, path):
    cluster.run(["mv", path, f"{path}.hidden"], on=host, user="root", check=True)
    try:
        yield
    finally:
        cluster.run(["mv", f"{path}.hidden", path], on=host, user="root", check=True)


@contextlib.contextmanager
def without_python(cluster, *hosts):
    with contextlib.ExitStack() as stack:
        for host in hosts:
            stack.enter_context(hidden(cluster, host, f"{LIB}/libslurmbed-python.so"))
        yield


@pytest.mark.parametrize("runtime", ["none", "oci"])
def test_slurmstepd_needs_no_python_for(case, runtime):
    with without_python(case.cluster, "n1"):
        assert case.output(f"srun -w n1 --runtime={runtime} echo ran") == "ran"
        assert case.output(f"sbatch -w n1 --runtime={runtime} -o out --wrap 'echo ran'") == "ran"


@pytest.mark.parametrize("runtime", ["lua", "scripted"])
def test_a_node_without_python_fails_the_step(case, runtime):
    with without_python(case.cluster, "n1"):
        done = case.run(f"srun -w n1 --runtime={runtime} echo ran")
    assert done.returncode and not done.stdout and case.calls(host="n1") == []
    assert "cannot start Python" in case.cluster.logs("n1", "slurmd")


def test_slurmstepd_calls_each_lua_hook_through_the_python_runtime(case):
    """A wrapper in one node's copy of the package sees each hook, and its answer counts."""
    package = f"{LIB}/python/slurmbed_runtime"
    module = f"{package}/lua_runtime.py"
    wrapper = """
def _call(self, hook, *args, call=LuaRuntime._call):
    self.log(f"wrapped {hook}", "debug")
    return call(self, hook, *args) + (hook == "run")
LuaRuntime._call = _call
"""
    case.lua("function slurm_runtime_run(id) slurm.log_info('%s', id) return 13 end")
    assert case.run("srun -w n1 true").returncode == 13
    assert case.hooks(host="n1") == ["setup", "task_init", "run", "cleanup"]
    with hidden(case.cluster, "n1", module), hidden(case.cluster, "n1", f"{package}/__pycache__"):
        case.run(
            f"cat {module}.hidden - >{module}", on="n1", user="root", input=wrapper, check=True
        )
        assert case.run("srun -w n1 true").returncode == 14
        seen = case.logged("runtime/lua: wrapped ")
    assert seen == ["None", "setup", "task_init", "run", "cleanup"]


@pytest.mark.parametrize(
    ("host", "path", "cause"),
    [
        ("submit", f"{LIB}/libslurmbed-python.so", "cannot start Python"),
        ("submit", f"{LIB}/python/slurmbed_runtime", "No module named 'slurmbed_runtime'"),
        ("n1", "/run/slurm/conf/plugstack.conf", "plugstack.conf does not load libslurmbed.so"),
        ("n1", "/run/slurm/conf/slurmbed.envelope", "slurmbed.envelope"),
    ],
)
def test_a_bridge_that_cannot_start_fails_the_step(case, since, host, path, cause):
    if not since("23.02") and path.endswith("envelope"):
        pytest.skip("this slurmstepd reads slurm.conf itself, and waits for a missing include")
    if since("26.11") and path.endswith("envelope"):
        cause = "Can not read return code from slurmstepd"
    with hidden(case.cluster, host, path):
        done = case.run("srun -w n1 echo ran")
    assert done.returncode and not done.stdout
    assert cause in (done.stderr if host == "submit" else case.cluster.logs(host, "slurmd"))


@pytest.fixture(scope="module")
def plain(slurm):
    with Cluster(1, slurm=slurm) as cluster:
        yield cluster


def test_a_cluster_with_no_runtime_needs_no_python(plain):
    case = Case(plain)
    with without_python(plain, *plain.hosts):
        assert case.output("salloc srun echo ran") == "ran"
        assert case.output("sbatch -o out --wrap 'srun echo ran'") == "ran"
        assert "--runtime=name" in case.output("srun --help")
        usage = case.output("srun --usage")
        assert usage.count("[--runtime=name]") == 1 and usage.endswith("executable [args...]")
    assert "Unable to stat runtime.lua" in case.run("srun --runtime=lua true").stderr


BROKEN = {
    "a syntax error": (HOOKS + "if", "runtime.lua:9: unexpected symbol near "),
    "a missing function": (
        HOOKS + "slurm_runtime_run = nil",
        "runtime.lua: missing required function slurm_runtime_run",
    ),
}


@pytest.fixture(scope="module")
def edited(slurm, tmp_path_factory):
    """A cluster whose runtime.lua is not the default, and a function that replaces the script."""
    path = tmp_path_factory.mktemp("edited") / "runtime.lua"
    path.write_text(HOOKS)
    plugins = {"typo": b"\nclass (", "empty": b""}
    options = {"conf": {"DefRuntimePlugin": "runtime/none"}, "plugins": plugins}
    with Cluster(1, slurm=slurm, runtime=path, **options) as cluster:

        def publish(text):
            path.write_text(text)
            cluster.publish(path)

        yield cluster, publish


def test_the_users_default_runtime_stands(edited):
    cluster, publish = edited
    publish(HOOKS)
    case = Case(cluster)
    case.run("srun true", check=True)
    assert case.calls() == []
    case.run("srun --runtime=lua true", check=True)
    assert len(case.calls()) == 8


@pytest.mark.parametrize(("script", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_script_fails_clients_and_queued_jobs(edited, script, message):
    cluster, publish = edited
    publish(HOOKS)
    case = Case(cluster)
    case.run("sbatch --runtime=lua --hold -o /dev/null --wrap 'touch ran'", check=True)
    publish(script)
    for command in ("srun --runtime=lua true", "sbatch --runtime=lua --wrap true"):
        done = case.run(command)
        assert done.returncode and message in done.stderr
        assert "runtime/lua init() failed" in done.stderr
    case.run(case.ids("scontrol release {0}"), check=True)
    case.until("squeue -h -o %r", "launch failed requeued held")
    assert message in cluster.logs("n1", "slurmd")
    assert (case.submitted(), case.output("ls; sinfo -h -R")) == (1, "")
    case.end()


def test_a_first_line_for_the_shell_is_skipped_and_counted(edited):
    cluster, publish = edited
    publish(f"#!/usr/bin/lua\n{HOOKS}function slurm_runtime_run() error('boom') end")
    assert "runtime.lua:10: boom" in cluster.run("srun --runtime=lua true").stderr


def test_a_running_step_reads_an_edit_at_its_next_call(edited):
    cluster, publish = edited
    publish(HOOKS)
    case = Case(cluster)
    case.run("sbatch --runtime=lua -o /dev/null --wrap 'touch ran; sleep infinity'", check=True)
    case.until("ls", "ran")
    publish(HOOKS + "function slurm_runtime_cleanup() slurm.log_info('edited') return 0 end")
    case.end()
    assert case.logged("lua: ") == ["edited"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("typo", "SyntaxError: invalid syntax (typo.py, line 2)"), ("empty", "cannot create runtime")],
)
def test_a_python_file_that_holds_no_runtime(edited, name, message):
    done = edited[0].run(f"srun --runtime={name} true")
    assert done.returncode and message in done.stderr


@pytest.mark.needs("rest")
def test_slurmrestd_does_not_start_without_its_default_runtime(slurm, tmp_path):
    (tmp_path / "runtime.lua").write_text("if")
    with pytest.raises(BootError, match=r"(?s)slurmrestd on controller.*runtime.lua:1:"):
        Cluster(1, slurm=slurm, runtime=tmp_path / "runtime.lua", features=["rest"]).start()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conf": {"DefRuntimePlugin": "runtime/lau"}}, "lua"),
        ({"conf": {"PlugStackConfig": "/opt/stack.conf"}}, "PlugStackConfig"),
        ({"runtime": FILES / "paint.py"}, "give it as plugins="),
        ({"plugins": {"none": b""}}, "cannot be named 'none'"),
    ],
)
def test_refused_before_the_boot(options, message):
    with pytest.raises(SpecError, match=message):
        Cluster(**options)
