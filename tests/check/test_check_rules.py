"""Each script marks the line at fault with `--!`."""

import pytest

from slurmbed.check import LUA_VERSIONS, Script

STUBS = " ".join(
    f"function slurm_runtime_{hook}() return 0 end"
    for hook in ("setup", "cleanup", "task_init", "run")
)
OLD, NEW = ("5.1",), ("5.3", "5.4")


def hook(body, name="setup", top=""):
    return f"{STUBS}\n{top}\nfunction slurm_runtime_{name}(id, task_id)\n{body}\nend\n"


def ok(body, name="setup", top=""):
    return hook(f"{body}\nreturn slurm.SUCCESS", name, top)


def top(code):
    return f"{STUBS}\n{code}\n"


def marked(source):
    return next((n for n, line in enumerate(source.split("\n"), 1) if "--!" in line), None)


NEVER = "if id == 'never' then\n{} --!\nend".format

FAULTS = {
    "syntax": [
        (top("x = = 1 --!"), "unexpected symbol"),
        (top("x = 7 // 2 --!"), "unexpected symbol", OLD),
        (top("local x <const> = 1 --!"), "near '<'", ("5.1", "5.3")),
        (top("x = ('a'):match('\\.') --!"), "invalid escape", NEW),
        (top("x = \u201chi\u201d --!"), "left double quotation mark"),
        (top("x = 'é' ..\u00a0y --!"), "no-break space"),
        ("\ufeff--!\n" + STUBS, "byte order mark", OLD),
    ],
    "missing-hook": [
        (STUBS.replace("function slurm_runtime_run() return 0 end", ""), "slurm_runtime_run"),
        ("local " + STUBS + " --!", "slurm_runtime_setup is local"),
        (top("local function slurm_runtime_apply_env() return 0 end --!"), "local"),
    ],
    "misspelt-hook": [
        (STUBS.replace("cleanup", "clean_up") + " --!", "mean slurm_runtime_cleanup?"),
        (STUBS.replace("slurm_runtime_run", "run") + " --!", "mean slurm_runtime_run?"),
        (top("function slurm_runtime_apply_jobdesc() end --!"), "slurm_runtime_apply_job_desc?"),
        (top("function slurm_runtme_apply_env() end --!"), "mean slurm_runtime_apply_env?"),
        (top("function slurm_apply_env() end --!"), "mean slurm_runtime_apply_env?"),
        (top("function slurm_runtime_fini() end --!"), "no hook named"),
    ],
    "unknown-name": [
        (hook("return slurm.SUCESS --!"), "mean slurm.SUCCESS?"),
        (hook("return id and slurm.SUCESS or slurm.ERROR --!"), "slurm.SUCESS"),
        (hook("local s = slurm\nreturn s.SUCESS --!"), "slurm.SUCESS"),
        (ok(NEVER("return slurm.EACCES")), "slurm.EACCES"),
        (ok("slurm.log_warn('x') --!"), "slurm.log_warn"),
        (ok("slurm.log_user('x') --!", "apply_env"), "job_submit.lua"),
        (ok(NEVER("log_it(id)")), "log_it is not defined"),
        (ok(NEVER("string.split(id)")), "string.split"),
    ],
    "nil-id": [
        (ok("slurm.log_info('job %s', id) --!", "apply_job_desc"), "tostring(id)"),
        (ok("slurm.log_info('%s %s', id, 'x') --!", "apply_env"), "apply_env(nil)", OLD),
        (ok("local x = os.getenv('A')\nx = 'job ' .. id --!", "apply_env"), "concatenate"),
    ],
    "format": [
        (ok(NEVER("slurm.log_error('%s of %d', id)")), "takes 2 values, and gets 1"),
        (ok("slurm.log_info('disk 90% used!', 1) slurm.log_info('100%') --!"), "stray %"),
    ],
    "lua-error": [
        (top("error('boom') --!"), "the top level fails: boom"),
        (ok("local n = tonumber(id) + 1 --!"), 'setup("1234.batch")'),
        (ok("local n = id:match('^(%d+)%.') .. '' --!"), 'setup("1234_5.batch")'),
        (ok("slurm.log_info('task %d', task_id) --!"), 'setup("1234.0")'),
        (ok("slurm.log_info('%d', 2.5) --!"), "integer representation", NEW),
        (ok("local x = '/a/' .. os.getenv('SLURM_JOB_ID') --!"), "concatenate"),
        (ok("if io.open('/etc/stop') then\nlocal x = id .. {} --!\nend"), "concatenate"),
    ],
    "bad-return": [
        (hook("local x = 1")[:-1] + " --!", "returns nothing"),
        (hook("return true --!"), "a boolean"),
        (hook("return 'no' --!", "apply_env"), "a string"),
        (hook("return 0.5 --!"), "reads as 0"),
        (hook("return 256 --!", "run"), "exit 255"),
        (ok("if id:find('_') then\nreturn --!\nend"), "1234_5.batch"),
        (ok("if io.open('/etc/stop') then\nreturn false --!\nend"), "a boolean"),
        (hook("return os.execute('true') --!"), "a boolean", NEW),
        (top("return 1 --!"), "refuses"),
    ],
    "kept-state": [
        (
            top(
                "function slurm_runtime_setup(id) dir = '/s/' .. id return 0 end\n"
                "function slurm_runtime_cleanup()\nos.remove(dir .. '/x') --!\nreturn 0 end"
            ),
            "`dir`",
        ),
        (
            top(
                "local made = {}\nfunction slurm_runtime_setup(id) made[id] = true return 0 end\n"
                "function slurm_runtime_cleanup(id)\nif made[id] then --!\n"
                "os.execute('rmdir x') end return 0 end"
            ),
            "`made`",
        ),
        (ok("n = n + 1 --!\nif n > 500 then return -1 end", "apply_env", "n = 0"), "`n` counts"),
    ],
    "slow-top-level": [
        (top("for i = 1, 1e6 do x = i end --!"), "computes"),
        (top("os.execute('sleep 2') --!"), "waits 2.0 s"),
        (top("require('posix').sleep(1) --!"), "waits 1.0 s"),
    ],
    "lua-version": [
        (ok(NEVER("print(unpack({1}))")), "unpack", NEW),
        (ok("print(table.unpack({1})) --!"), "table.unpack", OLD),
        (ok("if os.execute('x') ~= 0 then --!\nreturn -1 end"), "returns 0 on Lua 5.1, but"),
        (ok("if not os.execute('x') then --!\nreturn -1 end"), "if its commands fail"),
        (ok("os.execute('limit ' .. 4 / 2) --!"), "'limit 2.0' on Lua 5.3"),
    ],
    "endless": [
        (top("while true do end --!"), "the top level"),
        (ok("", top="string.find(('a'):rep(99), ('a*'):rep(30) .. 'b') --!"), "the top level"),
        (ok("while true do pcall(function() while true do end end) end --!"), "setup"),
        (ok("coroutine.wrap(function() while true do end end)() --!"), "setup"),
        (ok("while true do slurm.log_info('x') end --!"), "setup"),
        (ok("while true do os.execute('true') end --!"), "setup"),
        (ok("string.find(('a'):rep(99), ('a*'):rep(30) .. 'b') --!"), "setup"),
    ],
    "memory": [
        (ok("local s = 'x' while true do s = s .. s end --!"), "memory"),
        (ok("pcall(function(s) while true do s = s .. s end end, 'x') --!"), "memory"),
    ],
    "exit": [(ok("os.exit(1) --!"), "Slurm's own process")],
    "exec": [(ok("require('posix').exec('/bin/true', {}) --!", "apply_env"), "Slurm's own")],
}  # fmt: skip


@pytest.mark.parametrize(
    ("rule", "case"),
    [
        pytest.param(rule, case, id=f"{rule}-{number}")
        for rule, cases in FAULTS.items()
        for number, case in enumerate(cases)
    ],
)
def test_a_fault_is_found_once_on_its_line(rule, case):
    source, words, lua = (*case, LUA_VERSIONS)[:3]
    report = Script.from_source(source).check()
    found = [(each.rule, each.line, each.lua) for each in report.findings]
    assert found == [(rule, marked(source), lua)], str(report)
    assert words in report.findings[0].message


SOUND = {
    "comments and strings": ok("-- slurm.NOPE\n--[[ slurm.NOPE() ]]\nx = 'slurm.NOPE' .. [[a()]]"),
    "shebang": "#!/usr/bin/lua\n" + STUBS,
    "numeric string": hook("return '0'"),
    "refusal": hook("return slurm.ESLURM_ACCESS_DENIED", "apply_job_desc"),
    "exit status": hook("return 13", "run"),
    "exit from run": ok("os.execute('task') os.exit(0)", "run"),
    "top level returns success": top("return slurm.SUCCESS"),
    "helper with a hook's name": ok("cleanup()", top="function cleanup() end"),
    "generated hooks": "for _, h in ipairs{'setup', 'cleanup', 'task_init', 'run'} do\n"
    "_G['slurm_runtime_' .. h] = function() return 0 end end",
    "shim": ok("print(unpack({1}))", top="local unpack = table.unpack or unpack"),
    "version test": ok("if _VERSION == 'Lua 5.1' then unpack({}) else table.unpack({}) end"),
    "feature test": ok("if slurm.newer then slurm.newer() end local c = slurm.ENEW or -1"),
    "own field": ok("slurm.log_user('x')", top="slurm.user_msg = print"),
    "callback": ok("each(print)", top="local function each(f, g) f(1) if g then g() end end"),
    "percent": ok("slurm.log_info('%d%% %s %s', 5, ('a b'):match('(.) (.)'))"),
    "portable execute": ok("local r = os.execute('x') if r ~= true and r ~= 0 then return -1 end"),
    "pairs order": ok("for k in pairs{a=1, b=1, c=1, d=1, e=1} do os.execute(k) end"),
    "cache": ok(
        "host = host or io.popen('hostname'):read('*l') or '' slurm.log_info('%s', host)", "run"
    ),
    "scratch global": ok("dir = '/s/' .. id slurm.log_info('%s', dir)"),
    "clock and chance": ok("slurm.log_info('%s %d', os.date(), math.random(1000))", "run"),
    "command output": ok("local u = io.popen('id'):read('*a'):match('uid=(%d+)') .. ''"),
    "site file": ok("for l in io.lines('/etc/site') do x = l:match('=(.*)'):upper() end"),
    "site json": ok("x = slurm.from_json(io.open('/etc/a.json'):read('*a')).limits.cpus"),
    "login variable": ok("slurm.log_info('%s', os.getenv('USER'))", "apply_env"),
    "deliberate error": ok("if io.open('/etc/maintenance') then error('closed') end"),
    "asserted command": ok("assert(os.execute('mkdir /x'))"),
    "wait for a file": ok("while not io.open('/ready') do os.execute('sleep 1') end"),
    "other module": ok("for f in lfs.dir('/') do break end", top="local lfs = require 'lfs'"),
    "state in a file": top(
        "function slurm_runtime_setup(id) io.open('/run/' .. id, 'w'):close() return 0 end"
        "\nfunction slurm_runtime_cleanup(id) assert(os.remove('/run/' .. id)) return 0 end"
    ),
    "lua-posix": ok(
        """
        local pw = pwd.getpwuid(unistd.getuid())
        local dir = "/scratch/" .. pw.pw_name .. "/" .. id
        local made, problem, code = stat.mkdir(dir, tonumber("700", 8))
        if not made and code ~= errno.EEXIST then return slurm.ERROR end
        local st = stat.stat(dir)
        if st and stat.S_ISDIR(st.st_mode) ~= 0 and st.st_uid > 0 then unistd.chdir(dir) end
        slurm.log_info("%s on %s", pw.pw_name, require("posix.sys.utsname").uname().nodename)
        unistd.execp("env", { "A=1", "true" })
        """,
        "run",
        """local pwd, unistd = require "posix.pwd", require "posix.unistd"
        local stat, errno = require "posix.sys.stat", require "posix.errno" """,
    ),
    "values from lua-posix": ok(
        """
        local disk = posix.statvfs("/scratch")
        slurm.log_info("%s has %d blocks, %d", posix.uname("%n"), disk.f_bavail, disk.f_bsize * 2)
        os.execute(("chown %s x"):format(posix.getlogin()))
        if disk.f_bavail < 100 or posix.getlogin():upper() == "X" then return slurm.ERROR end
        """,
        top="local posix = require 'posix'",
    ),
    "optional lua-posix": ok(
        "if found then slurm.log_info('%d', posix.getuid()) end",
        top="local found, posix = pcall(require, 'posix')",
    ),
}  # fmt: skip


@pytest.mark.parametrize("source", SOUND.values(), ids=SOUND)
def test_a_sound_script_is_clean(source):
    report = Script.from_source(source).check()
    assert report.ok, str(report)


def test_what_depends_on_the_host_is_a_note():
    source = ok("io.open('/etc/site'):read('*l') --!")
    report = Script.from_source(source).check()
    assert report.ok
    assert [(each.line, "are missing" in each.message) for each in report.notes] == [
        (marked(source), True)
    ]


def test_hooks_that_cannot_be_called_are_not_passed(cli, tmp_path):
    (file := tmp_path / "runtime.lua").write_text("dofile('/etc/slurm/hooks.lua')")
    report = Script(file).check()
    assert (report.calls, report.findings, report.ok) == (0, (), False)
    done = cli("check", file)
    assert done.returncode == 3
    assert "no hook could be called" in done.stdout and "could not tell" in done.stdout


def test_a_script_too_slow_for_every_call_is_not_passed():
    report = Script.from_source(ok("for i = 1, 3000000 do end")).check()
    assert [note.rule for note in report.notes] == ["partial"]
    assert (report.findings, report.ok) == ((), False)


def test_each_hook_gets_each_form_of_id():
    ids = ["1234", "1234_5", "1234.0", "1234_5.batch", "1234+1.0", "1234.0+1", "1234.interactive"]
    lines = "\n".join(f"if id == '{id}' then error('seen') end" for id in ids)
    for name in ("setup", "cleanup", "task_init", "run"):
        assert len(Script.from_source(ok(lines, name)).check().findings) == len(ids)
