import json
import subprocess
import sys

import pytest
import yaml

from slurmbed_runtime import errors
from slurmbed_runtime.lua.script import Script

STUBS = "".join(
    f"function slurm_runtime_{hook}() return 0 end "
    for hook in ("setup", "cleanup", "task_init", "run")
)
PATH = "/conf/runtime.lua"


def script(source):
    logs = []
    source = source.encode() if isinstance(source, str) else source
    return Script(source, PATH, log=lambda *line: logs.append(line), cluster_name="bed"), logs


def call(body, hook="setup", id="7.0", task_id=None):
    lua, logs = script(f"{STUBS}\nfunction slurm_runtime_{hook}(id, task_id)\n{body}\nend")
    return lua.call(hook, id, task_id), logs


def value(expression):
    result, logs = call(f"slurm.log(0, tostring({expression})) return 0")
    assert result == 0, logs
    return logs[-1][1].removeprefix("lua: ")


@pytest.mark.parametrize(
    ("returned", "result"),
    [
        ("0", 0),
        ("13, 5", 13),
        ("'13'", 13),
        ("0.5", 0),
        ("-0.5", 0),
        ("-1.5", -1),
        ("slurm.ESLURM_NOT_SUPPORTED", 2036),
        ("slurm.INFINITE64", -(2**31)),
        ("0/0", -(2**31)),
    ],
)
def test_a_number_is_the_result(returned, result):
    assert call(f"return {returned}") == (result, [])


@pytest.mark.parametrize("returned", ["", "nil", "true", "'ok'", "{}"])
def test_anything_else_fails(returned):
    line = f"runtime/lua: {PATH}: slurm_runtime_setup returned a non-numeric value"
    assert call(f"return {returned}") == (-1, [("error", line)])


@pytest.mark.parametrize(
    "body",
    [
        "error('no')",
        "error('no', 0)",
        "error({})",
        "error()",
        "local x = nil + 1",
        "slurm.log_debug4('%s', nil)",
        "slurm.log_info('100%')  slurm.log_info('%d')",
        "slurm.log_user('hello')",
        "slurm.to_json(print)",
    ],
)
def test_a_lua_error_names_the_file_and_line(body):
    result, logs = call(body)
    assert result == 7405
    assert "=LUA_ERRRUN(Runtime error)=" in logs[-2][1]
    assert logs[-1][1].startswith(f"runtime/lua: {PATH}: slurm_runtime_setup failed: {PATH}:3: ")
    assert call(body, "run")[0] == -1


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (f"{STUBS}\nx = = 1", f"{PATH}:2: unexpected symbol near '='"),
        (f"#!/usr/bin/lua\r\n{STUBS}\r\nerror('top')", f"{PATH}:3: top"),
        (f"{STUBS} return 3", "returned 3 on load"),
        (f"{STUBS} slurm_runtime_run = 1", "missing required function slurm_runtime_run"),
        (f"\ufeff{STUBS}", f"{PATH}:1: unexpected symbol near '\\xef'"),
        (f"{STUBS} goto done ::done::", f"{PATH}:1: '=' expected near 'done'"),
    ],
)
def test_a_load_failure_fails_every_call(source, line):
    lua, logs = script(source)
    assert lua.load() == -1
    assert ("error", f"runtime/lua: {PATH}: {line}") in logs
    assert lua.call("apply_env", None, None) == -1


def test_an_undefined_optional_hook_is_skipped():
    lua, logs = script(STUBS.encode() + b"-- caf\xe9\nreturn true")
    assert (lua.load(), lua.call("apply_env", None, None), logs) == (0, None, [])


def test_nothing_persists_between_calls():
    lua, _ = script(STUBS + "function slurm_runtime_run() n = (n or 0) + 1 return n end")
    assert [lua.call("run", "1.0", 0) for _ in range(3)] == [1, 1, 1]


def test_the_state_is_closed_after_the_call(tmp_path):
    call(f"file = io.open([[{tmp_path}/out]], 'w') file:write('kept') return 0")
    assert (tmp_path / "out").read_text() == "kept"


def test_arguments():
    _, logs = call("slurm.log_info('%s %d', id, task_id) return 0", "run", "7_2.batch", 3)
    assert logs == [("info", "lua: 7_2.batch 3")]


@pytest.mark.parametrize(
    "level", ["error", "info", "verbose", "debug", "debug2", "debug3", "debug4"]
)
def test_log_levels(level):
    assert call(f"slurm.log_{level}('%d%%', 5) return 0") == (0, [(level, "lua: 5%")])


def test_unformatted_logging():
    _, logs = call(
        r"slurm.log('x', 9, '%s') slurm.log(-1, 'no') slurm.error('a\255\0b') slurm.error(nil) "
        "return select('#', slurm.get_qos_priority('gold'))"
    )
    assert logs == [
        ("debug4", "lua: %s"),
        ("error", "lua: a\\xff"),
        ("error", "lua: (null)"),
        ("error", "Invalid QOS name: gold"),
    ]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("_VERSION", "Lua 5.1"),
        ("python or jit or package.loaded.python", "nil"),
        ("slurm.CLUSTER_NAME", "bed"),
        ("slurm.INFINITE64 == slurm.NO_VAL64", "true"),
        ("slurm.NO_VAL", "4294967294"),
        ("rawget(slurm, 'ESLURM_TLS_REQUIRED')", "13000"),
        ("slurm.EACCES or slurm.MAIL_JOB_TIME90 or slurm.user_msg", "nil"),
        ('slurm.from_json(\'{"a": [1, null, "\\\\u00e9"]}\').a[3]', "é"),
        ("slurm.from_json('null')", "nil"),
        ("slurm.from_yaml('a: {b: false}').a.b", "false"),
        ("slurm.from_yaml(slurm.to_yaml({x = {'1'}})).x[1] == '1'", "true"),
    ],
)
def test_what_a_script_sees(expression, text):
    assert value(expression) == text


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("90", 90),
        ("1:01", 2),
        ("2:00:00", 120),
        ("1-2", 1560),
        ("1-0:5", 1445),
        ("1-0:0:1", 1441),
        ("Unlimited", -1),
        ("-1", -1),
        ("", -2),
        ("1h", -2),
        ("1:2:3:4", -2),
        ("1:2-3", -2),
    ],
)
def test_time_str2mins(text, minutes):
    assert value(f"slurm.time_str2mins('{text}')") == str(minutes)


@pytest.mark.parametrize(("language", "parse"), [("json", json.loads), ("yaml", yaml.safe_load)])
def test_dumping(language, parse):
    text = value(f"slurm.to_{language}({{a = {{1.5, 'q\"\\n'}}, e = {{}}, s = {{[2] = true}}}})")
    assert parse(text) == {"a": [1.5, 'q"\n'], "e": [], "s": {"2": True}}


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("local t = {} t[1] = t slurm.to_json(t)", "to application/json"),
        ("slurm.to_yaml(setmetatable({}, {__metatable = 1}))", "to application/x-yaml"),
        ("slurm.from_json('{')", "from application/json"),
        ("slurm.from_json({})", "from application/json"),
        ("slurm.from_yaml('a: [')", "from application/x-yaml"),
    ],
)
def test_refused_conversions(body, failure):
    assert f"Conversion {failure} failed: " in call(body)[1][-1][1]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (-1, "Unspecified error"),
        (-7, "Unknown negative error number"),
        (13, "Permission denied"),
        (2045, "ESLURM_INVALID_ACCOUNT"),
    ],
)
def test_strerror(code, text):
    assert errors.strerror(code) == text


def test_python_constants_match_the_table():
    names = [name for name in vars(errors) if name.startswith("ESLURM")]
    assert names == [errors.names()[getattr(errors, name)] for name in names]


def test_importing_the_runtime_pulls_in_no_other_module():
    code = (
        "import sys; sys.path[:] = sys.argv[1:]; before = set(sys.modules); "
        "import slurmbed_runtime.lua.script; print(*set(sys.modules) - before)"
    )
    command = [sys.executable, "-S", "-c", code, *sys.path]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in imported} - {"__future__"} == {"slurmbed_runtime"}
