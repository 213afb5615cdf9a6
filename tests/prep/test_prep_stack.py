"""The stack and its plan, without a cluster."""

import os
import textwrap
from unittest import mock

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec
from slurmbed_configless.envelope import Envelope, pack
from slurmbed_runtime.prep import Job, Refused, Task, script, task_output
from slurmbed_runtime.prep import settings as points
from slurmbed_runtime.prep.records import _exit_code, _tres
from slurmbed_runtime.prep.settings import KEY, Settings
from slurmbed_runtime.prep.stack import Stack

# Earlier tests leave threads behind; the stack's own process has none.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")

JOB = Job(id=1, name="j", user="u", uid=1, group="g", gid=1, partition="p")
ENV = {"PATH": os.defpath, "OLD": "1"}


def plugin(body, callback="prolog"):
    head = "import os, sys, time\nfrom slurmbed_runtime.prep import *\nclass P(PrEp):\n"
    return f"{head} def {callback}(self, job, task=None):\n{textwrap.indent(body, '  ')}".encode()


def run(point, order, sources, job=lambda: JOB, scripts=(), timeout=None):
    timeouts = {point.callback: timeout} if timeout else {}
    settings = Settings(order, "a=1, Flag", {point.callback: list(map(str, scripts))}, timeouts)
    files = {f"{name}.py": source for name, source in sources.items()}
    task = Task("0", 0, 0) if point.of_task else None
    stack = Stack(Envelope(pack({KEY: settings.dump()}, files)))
    with mock.patch("slurmbed_runtime.trace.write") as write:
        status, output = stack.run(point, "1", job, task, ENV)
    trace = [{"kind": call.args[0], **call.kwargs} for call in write.call_args_list]
    return status, output.decode(), trace


def executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ("return 9", 9, "prolog returned 9"),
        ("sys.exit(4)", 4, "prolog returned 4"),
        ("sys.exit('why')", 1, "why"),
        ("raise Refused('no')", 1, "no"),
        ("1 / 0", 1, "p.py:5: ZeroDivisionError"),
        ("return True", 1, "must return None or 0 to 255, not True"),
        ("return 256", 1, "not 256"),
        ("os._exit(0)", 1, "exited with 0"),
        ("os.kill(os.getpid(), 9)", 1, "was killed by signal 9"),
        ("job.name = 'x'", 1, "FrozenInstanceError"),
    ],
)
def test_each_way_to_fail_stops_the_stack(body, status, said):
    result, output, trace = run(points.PROLOG, ["p", "q"], {"p": plugin(body), "q": plugin("pass")})
    assert result == trace[-1]["result"] == status
    assert output.startswith("prep/p: ") and said in output
    assert [each["runtime"] for each in trace if each["kind"] == "enter"] == ["prep/p"]


def test_a_plugin_that_hangs_is_timed_out():
    status, output, _ = run(points.PROLOG, ["p"], {"p": plugin("time.sleep(600)")}, timeout=0.1)
    assert (status, output) == (1, "prep/p: timed out\n")


def test_a_limit_on_the_size_of_files_fails_no_plugin():
    body = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); task.env['A'] = 'b'"
    status, output, _ = run(points.TASK_PROLOG, ["p"], {"p": plugin(body, "task_prolog")})
    assert (status, output) == (0, "export A=b\n")


def test_parameters_environment_and_output():
    body = "print(*map(self.parameter, ['a', 'flag', 'b']), os.environ['OLD']); os.system('echo c')"
    status, _, trace = run(points.PROLOG, ["p"], {"p": plugin(body)})
    assert status == 0
    assert [each["message"] for each in trace if each["kind"] == "log"] == ["1  None 1", "c"]


def test_a_missing_record_fails_only_a_plugin_that_has_the_callback():
    def job():
        raise Refused("no controller")

    sources = {"p": plugin("pass", "epilog"), "q": plugin("pass")}
    status, output, trace = run(points.PROLOG, ["p", "q"], sources, job)
    assert (status, output) == (1, "prep/q: no controller\n")
    assert trace[1]["skipped"]


def test_each_task_prolog_sees_the_changes_of_those_before(tmp_path):
    first = "task.env['A'] = 'é =1'; del task.env['OLD']; print('export NOT=this')"
    last = "task.env['C'] = task.env['B'] + '!'"
    sources = {"p": plugin(first, "task_prolog"), "q": plugin(last, "task_prolog")}
    site = executable(tmp_path / "site", 'printf "export B=$A$OLD"')
    status, output, _ = run(points.TASK_PROLOG, ["p", "script", "q"], sources, scripts=[site])
    assert status == 0
    assert "print export NOT=this\n" in output
    env = task_output.apply(output.encode(), ENV)
    assert env == {"PATH": os.defpath, "A": "é =1", "B": "é =1", "C": "é =1!"}


@pytest.mark.parametrize(
    ("change", "said"),
    [("['A'] = 'a\\nb'", "newline"), ("['A B'] = ''", "name"), ("['A'] = 1", "str")],
)
def test_a_variable_that_slurm_cannot_take(change, said):
    sources = {"p": plugin(f"task.env{change}", "task_prolog")}
    status, output, _ = run(points.TASK_PROLOG, ["p"], sources)
    assert status == 1
    assert output.startswith("print prep/p: ") and said in output


def test_controller_scripts_run_together_and_all_are_awaited(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    scripts = [
        executable(tmp_path / "a", f"read word <{tmp_path}/fifo; echo $word; exit 3"),
        executable(tmp_path / "b", f"echo met >{tmp_path}/fifo"),
    ]
    status, output, _ = run(points.PROLOG_SLURMCTLD, ["script"], {}, scripts=scripts, timeout=120)
    assert (status, output) == (3, f"met\nprep/script: {tmp_path}/a exited with 3\n")


def test_a_script_that_closes_its_output_is_still_timed_out(tmp_path):
    site = executable(tmp_path / "a", "exec >&- 2>&- sleep 600")
    assert "timed out" in run(points.EPILOG, ["script"], {}, scripts=[site], timeout=0.2)[1]


def test_patterns_are_those_of_glob_3_in_reverse(tmp_path):
    for name in ("10", "9", "a", ".hidden"):
        executable(tmp_path / name, "")
    assert script.expand(f"{tmp_path}/[^a]*") == [f"{tmp_path}/9", f"{tmp_path}/10"]


def test_tres_and_exit_codes():
    assert _tres("cpu=2,mem=1.50G,gres/gpu:a100=4,license/x=2K") == {
        "cpu": 2,
        "mem": 1536,
        "gres/gpu:a100": 4,
        "license/x": 2048,
    }
    assert list(map(_exit_code, ["0", "768", "9", "4294967294", None])) == [0, 3, -9, None, None]


def planned(conf, **options):
    spec = make_spec({"conf": conf, "plugins": {"a": b"", "b": b""}, **options})
    files = make_plan(spec).hosts["controller"].files
    settings = Envelope(files["/etc/slurm/slurmbed.envelope"].content.decode()).settings
    lines = files["/etc/slurm/slurm.conf"].content.decode().splitlines()
    return lines, KEY in settings and Settings.load(settings[KEY])


@pytest.mark.parametrize("conf", [{}, {"PrEpPlugins": "prep/script"}])
def test_without_a_python_plugin_slurm_runs_the_scripts(conf):
    lines, settings = planned({"Prolog": "/p", **conf})
    assert [line for line in lines if "rolog" in line or "pilog" in line] == ["Prolog=/p"]
    assert not settings


def test_scripts_and_timeouts_move_into_the_stack():
    conf = {"prepplugins": "b,script", "prolog": ["/a,b", "p.sh"], "TaskEpilog": "t.sh"}
    lines, settings = planned(conf | {"PrologEpilogTimeout": 9, "EpilogTimeout": 0}, slurm="26.05")
    assert settings.plugins == ["b", "script"]
    assert settings.scripts["prolog"] == ["/a,b", "/etc/slurm/p.sh"]
    assert settings.scripts["task_epilog"] == ["/etc/slurm/t.sh"]
    assert settings.timeouts == {"prolog": 9, "prolog_slurmctld": 9}
    assert len([line for line in lines if line.endswith("=/usr/lib/slurmbed/prep")]) == 6
    assert not [line for line in lines if "logTimeout" in line]


def test_a_c_plugin_keeps_its_side_of_the_stack():
    lines, _ = planned({"PrEpPlugins": "c,a,b"}, files={"/opt/prep_c.so": b""})
    assert "PrEpPlugins=prep/c,prep/script" in lines


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"PrEpPlugins": "scirpt"}, "did you mean 'script'"),
        ({"PrEpPlugins": "a,prep/a"}, "'a' twice"),
        ({"PrEpPlugins": "a,c,script"}, "not between"),
        ({"PrEpPlugins": "a", "PrologEpilogTimeout": "soon"}, "not a number of seconds"),
        ({"PrEpPlugins": "a", "TaskProlog": ["/a", "/b"]}, "takes one script"),
    ],
)
def test_bad_settings(conf, message):
    with pytest.raises(SpecError, match=message):
        Cluster(conf=conf, plugins={"a": b""}, files={"/opt/prep_c.so": b""})
