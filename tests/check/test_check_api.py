import json
import subprocess
import sys
from pathlib import Path

import pytest

import slurmbed
from slurmbed import SpecError
from slurmbed.check import LUA_VERSIONS, Effect, LogLine, Script
from slurmbed_runtime.lua.script import Script as NodeScript

DEMO = Path(slurmbed.__file__).with_name("cli") / "demo.lua"
STUBS = "for _, h in ipairs{'setup', 'cleanup', 'task_init', 'run'} do\
 _G['slurm_runtime_' .. h] = function() return 0 end end"


def source(body, hook="setup"):
    return f"{STUBS}\nfunction slurm_runtime_{hook}(id, task_id)\n{body}\nend\n"


def call(body, hook="setup", id="7.0", task_id=None, **options):
    return Script.from_source(source(body, hook)).call(hook, id, task_id, **options)


@pytest.mark.parametrize("hook", ["setup", "run"])
@pytest.mark.parametrize(
    "body",
    ["return 0", "return '13'", "return -1.5", "return 0/0", "return true", "", "error('x')"],
)
def test_a_call_gives_the_code_that_a_node_would(hook, body):
    node = NodeScript(source(body, hook).encode(), "f", log=lambda *_: None, cluster_name="c")
    assert call(body, hook).result == node.call(hook, "7.0", None)


def test_logs_and_arguments():
    body = "slurm.log_debug('%s %d %s', id, task_id, slurm.CLUSTER_NAME) return 0"
    assert call(body, "run", "7_1.0", 3, cluster_name="c").logs == (
        LogLine("debug", "lua: 7_1.0 3 c"),
    )


def test_failures_say_where():
    failed = call("\nerror('no')")
    assert (failed.outcome, failed.error, failed.line) == ("error", "no", 4)
    unloadable = Script.from_source("x = 1").call("setup", "7.0")
    assert unloadable.result == -1
    assert unloadable.error == "missing required function slurm_runtime_setup"
    assert Script.from_source(STUBS).call("apply_env").outcome == "undefined"


def test_the_pretended_host():
    body = """
        local total = io.open('/a'):read('*n') + os.getenv('B') + io.popen('c'):read('*n')
        local out = io.open('/out', 'w') out:write(total, ' ', os.time()) out:close()
        return os.execute('fail')"""
    commands = {"c": "4", "fail": ("", 1)}
    done = call(body, files={"/a": "1"}, env={"B": "2"}, commands=commands, now=99)
    assert done.files == {"/a": "1", "/out": "7 99"}
    assert done.result == 256


@pytest.mark.parametrize("lua", LUA_VERSIONS)
def test_effects_are_recorded_and_not_carried_out(tmp_path, lua):
    kept, made = tmp_path / "kept", tmp_path / "made"
    kept.write_text("secret")
    body = f"""
        assert(not io.open([[{kept}]])) os.remove([[{kept}]]) os.rename([[{kept}]], [[{made}]])
        io.open([[{made}]], 'w'):write('x')
        os.execute([[touch {made}]]) require('io').popen([[touch {made}]])
        assert(not python and not pcall(require, 'python'))
        pcall(require('posix').exec, '/bin/touch', {{ [[{made}]] }})
        os.execute('not reached')"""
    done = call(body, "run", lua=lua)
    assert (done.outcome, done.result) == ("exec", None)
    kinds = "read remove rename open write command command require require exec"
    assert [each.kind for each in done.effects] == kinds.split()
    assert done.effects[-1] == Effect("exec", "/bin/touch", (str(made),), "run", 8)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "secret")]


def test_the_checker_outlives_a_script_that_is_stuck_in_c():
    assert call("string.find(('a'):rep(99), ('a*'):rep(30) .. 'b')").outcome == "endless"
    assert call("return 5").result == 5


@pytest.mark.parametrize(
    ("options", "words"),
    [({"hook": "setpu"}, "'setup'"), ({"lua": 5.1}, "'5.1'"), ({"id": 7}, "a string")],
)
def test_bad_arguments(options, words):
    with pytest.raises(SpecError, match=words):
        Script.from_source(STUBS).call(**{"hook": "setup", **options})


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_lines_are_counted_as_lua_counts_them(ending):
    text = source("if not id then\nreturn slurm.EROR end\nreturn 0").replace("\n", ending)
    assert [each.line for each in Script.from_source(text).check().findings] == [4]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-16-le"])
def test_utf16_is_named(encoding):
    (finding,) = Script.from_source(STUBS.encode(encoding)).check().findings
    assert "UTF-16" in finding.message


def test_the_command_passes_a_clean_script_without_heavy_imports():
    argv = [sys.executable, "-X", "importtime", "-m", "slurmbed", "check", DEMO]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "no findings" in done.stdout
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"docker", "paramiko", "pydantic"}


def test_the_command_reports_findings(cli, tmp_path):
    path = tmp_path / "runtime.lua"
    path.write_bytes(source("os.execute('caf\xe9')\nreturn true").encode("latin-1"))
    text, data = cli("check", path), cli("check", "--json", "--", path)
    assert (text.returncode, data.returncode) == (1, 1)
    assert f"{path}:3: not carried out: command 'caf" in text.stdout
    assert f"{path}:4: error: " in text.stdout
    report = json.loads(data.stdout)
    assert (report["version"], report["ok"]) == (1, False)
    assert [(each["rule"], each["line"]) for each in report["findings"]] == [("bad-return", 4)]
    assert [*report] == ["version", "ok", "file", "findings", "notes", "effects", "calls", "script"]
    assert [*report["findings"][0]] == ["severity", "rule", "file", "line", "message", "lua"]


def test_the_command_refuses_what_it_cannot_use(cli, tmp_path):
    (tmp_path / "luac.out").write_bytes(b"\x1bLuaQ")
    for name, words in [("none.lua", "cannot read"), ("luac.out", "precompiled")]:
        done = cli("check", tmp_path / name)
        assert (done.returncode, done.stdout) == (2, "")
        assert words in done.stderr
