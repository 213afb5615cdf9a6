"""What each result of a Lua hook does to the task, the step or the command."""

import pytest
from runtime_case import FILES

# The body of `run`, the task's exit status, and what slurmstepd reports.
RUN = {
    "SUCCESS runs the task": ("return slurm.SUCCESS", 0, None),
    "NOT_SUPPORTED runs the task": ("return slurm.ESLURM_NOT_SUPPORTED", 0, None),
    "an errno is the status": ("return 13", 13, "Permission denied"),
    "the lowest errno": ("return 1", 1, "Operation not permitted"),
    "the highest errno": ("return 255", 255, "Unknown error 255"),
    "ERROR": ("return slurm.ERROR", 255, "Unspecified error"),
    "a Slurm code": ("return slurm.ESLURM_ACCESS_DENIED", 255, "Access/permission denied"),
    "a low byte of zero": ("return 256", 255, "Unknown error 256"),
    "no result": ("", 255, "Unspecified error"),
    "a Lua error": ("error('boom')", 255, "Unspecified error"),
}


@pytest.mark.parametrize(("body", "status", "report"), RUN.values(), ids=RUN)
def test_run(case, body, status, report):
    case.lua(f"function slurm_runtime_run() {body} end")
    done = case.run("srun echo ran")
    assert (done.returncode, done.stdout) == (status, "" if report else "ran\n")
    if report:
        assert f"execve(): /usr/bin/echo: {report}" in done.stderr
    assert case.hooks()[-1] == "cleanup"


def test_run_can_fail_a_batch_script(case):
    case.lua("function slurm_runtime_run() return 13 end")
    assert "Permission denied" in case.output("sbatch -o out --wrap 'echo ran'")
    assert case.cluster.job(case.first_job).exit_code == 13


def test_run_can_exec_the_task_itself(case):
    case.lua("""
        function slurm_runtime_run(id, task)
          require("posix").exec("/bin/sh", {"-c", "echo instead of task $0; exit 7", task})
        end
    """)
    done = case.run("srun echo ran")
    assert (done.returncode, done.stdout) == (7, "instead of task 0\n")
    assert [(call["result"], call["exec"]) for call in case.calls(hook="run")] == [(None, True)]


def test_a_command_that_a_hook_starts_is_not_the_task(case):
    case.lua("""
        function slurm_runtime_task_init() os.execute("echo from task_init") return 0 end
        function slurm_runtime_run() os.execute("echo from run") return 0 end
    """)
    assert case.output("srun echo ran").splitlines() == ["from task_init", "from run", "ran"]
    assert case.hooks().count("run") == 1


@pytest.mark.parametrize("hook", ["task_init", "cleanup"])
def test_a_failure_is_only_logged(case, hook):
    case.lua(f"function slurm_runtime_{hook}() return 13 end")
    done = case.run("srun -w n1 echo ran", check=True)
    line = f"runtime/lua: runtime.lua: slurm_runtime_{hook}() failed: Permission denied"
    assert (done.stdout, case.logged(line)) == ("ran\n", [""])
    assert line in (done.stderr if hook == "task_init" else case.cluster.logs("n1", "slurmd"))


@pytest.mark.parametrize("body", ["return slurm.ERROR", "return 13", "error('boom')"])
def test_a_failed_setup_fails_the_step(case, body):
    case.lua(f"function slurm_runtime_setup() {body} end")
    done = case.run("srun echo ran")
    assert done.returncode and not done.stdout
    case.settle()
    assert case.hooks(program="slurmstepd") == ["setup"]
    assert case.output("sinfo -h -R") == ""


@pytest.mark.parametrize("node", ["n1", "n3"])
def test_a_failed_setup_on_one_node_ends_the_step_on_all(case, node):
    case.lua(f"""
        function slurm_runtime_setup() return io.lines("/etc/hostname")() == "{node}" and 1 or 0 end
    """)
    assert case.run("srun -N3 sleep infinity").returncode
    case.settle()
    assert node not in [call["host"] for call in case.calls(hook="cleanup")]


def test_a_failed_setup_holds_a_batch_job(case):
    case.lua("function slurm_runtime_setup() return slurm.ERROR end")
    case.run("sbatch -o /dev/null --wrap 'touch ran'", check=True)
    case.until("squeue -h -o '%T %r'", "PENDING launch failed requeued held")
    assert case.hooks(program="slurmstepd") == ["setup"]
    assert case.output("ls; sinfo -h -R") == "case.lua"


def test_a_failed_setup_cancels_a_batch_job_that_cannot_be_requeued(case):
    case.lua("function slurm_runtime_setup() return slurm.ERROR end")
    case.run("sbatch -o /dev/null --no-requeue --wrap 'touch ran'", check=True)
    case.settle()
    assert case.job("State") == "CANCELLED"
    assert case.output("ls; sinfo -h -R") == "case.lua"


ENDINGS = {
    "exits": "os.exit(0)",
    "is killed": "require('posix').kill(require('posix.unistd').getpid(), 9)",
    "execs": "require('posix').exec('/bin/true', {})",
}
ENDED = "slurmstepd ended during the runtime's "


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
def test_a_setup_that_ends_its_process_fails_the_launch(case, ending):
    case.lua(f"function slurm_runtime_setup(id) return id:find('%.0$') and {ending} or 0 end")
    done = case.run("salloc -n1 sh -c 'srun echo first || srun echo second'", check=True)
    assert done.stdout == "second\n" and "task 0 launch failed" in done.stderr
    (call,) = case.calls(id=case.ids("{0}.0"))
    assert (call["hook"], call["result"], call["error"]) == ("setup", -1, f"{ENDED}setup")


@pytest.mark.parametrize("node", ["n1", "n3"])
def test_a_setup_that_ends_its_process_on_one_node_ends_the_step_on_all(case, node):
    case.lua(f"""
        function slurm_runtime_setup()
          return io.lines("/etc/hostname")() == "{node}" and os.exit(0) or 0
        end
    """)
    assert case.run("srun -N3 sleep infinity").returncode
    case.settle()
    assert case.output("sinfo -h -R") == ""


def test_a_setup_that_ends_its_process_holds_a_batch_job(case):
    case.lua("function slurm_runtime_setup() os.exit(0) end")
    case.run("sbatch -o /dev/null --wrap 'touch ran'", check=True)
    case.until("squeue -h -o '%T %r'", "PENDING launch failed requeued held")
    assert case.output("ls; sinfo -h -R") == "case.lua"


@pytest.mark.parametrize("hook", ["task_init", "run"])
def test_a_tasks_hook_that_ends_its_process_ends_the_task(case, hook):
    case.lua(f"function slurm_runtime_{hook}() os.exit(9) end")
    done = case.run("srun echo ran")
    assert (done.returncode, done.stdout, case.hooks()[-1]) == (9, "", "cleanup")


def test_a_cleanup_that_ends_its_process_is_traced_as_failed(case):
    case.lua("function slurm_runtime_cleanup() os.exit(0) end")
    assert case.output("srun echo ran") == "ran"
    assert [call["error"] for call in case.calls(hook="cleanup")] == [f"{ENDED}cleanup"]


TOUCH = "touch ran"
# The hook that refuses, the command, and how many jobs exist by then.
REFUSALS = [
    ("apply_job_desc", f"srun {TOUCH}", 0),
    ("apply_job_desc", f"srun {TOUCH} : {TOUCH}", 0),
    ("apply_job_desc", f"sbatch --wrap '{TOUCH}'", 0),
    ("apply_job_desc", f"sbatch -n1 : -n1 --wrap '{TOUCH}'", 0),
    ("apply_job_desc", f"salloc {TOUCH}", 0),
    ("apply_job_desc", f"salloc -n1 : -n1 {TOUCH}", 0),
    ("apply_step_req", f"srun {TOUCH}", 1),
    ("apply_step_req", f"srun {TOUCH} : {TOUCH}", 2),
    ("apply_launch_params", f"srun {TOUCH}", 1),
    ("apply_launch_params", f"srun {TOUCH} : {TOUCH}", 2),
    ("apply_launch_params", f"salloc srun {TOUCH}", 1),
    ("apply_env", f"srun {TOUCH}", 1),
    ("apply_env", f"sbatch --wrap '{TOUCH}'", 0),
    ("apply_env", f"salloc {TOUCH}", 0),
    ("apply_env", "salloc --no-shell", 0),
    ("apply_interactive_step", "salloc", 0),
]


@pytest.mark.parametrize(("hook", "command", "jobs"), REFUSALS)
def test_a_refusal_fails_the_command_and_leaves_no_job(case, hook, command, jobs):
    # EAGAIN, which the commands would take from the controller as a reason to try again.
    case.lua(f"function slurm_runtime_{hook}() slurm.log_error('not today') return 11 end")
    done = case.run(command)
    assert done.returncode == 1
    assert "error: lua: not today" in done.stderr and f"{hook} failed" in done.stderr
    case.settle()
    assert case.hooks().count(hook) == 1 and case.hooks()[-1] == hook
    assert (case.submitted(), case.output("ls")) == (jobs, "case.lua")


def test_a_refused_step_leaves_its_allocation_usable(case):
    case.lua("""
        function slurm_runtime_apply_launch_params() return os.getenv("REFUSE") or 0 end
    """)
    assert case.output("salloc -n1 sh -c 'REFUSE=1 srun echo first; srun echo second'") == "second"


@pytest.mark.parametrize("hook", ["apply_job_desc", "setup", "run"])
def test_a_lua_error_tells_the_user_its_file_and_line(case, hook):
    case.lua(f"function slurm_runtime_{hook}()\n  return nothing.here\nend")
    done = case.run("srun true")
    where = "case.lua:2: attempt to index "
    assert done.returncode and where in case.calls(hook=hook)[0]["error"]
    assert where in (case.cluster.logs(daemon="slurmd") if hook == "setup" else done.stderr)


def test_a_script_may_use_and_free_much_memory(case):
    case.lua("""
        function slurm_runtime_run()
          local rows = {}
          for n = 1, 100000 do rows[n % 5000 + 1] = {n, tostring(n)} end
          collectgarbage()
          return rows[1][2] == "100000" and #rows == 5000 and 13 or slurm.ERROR
        end
    """)
    assert case.run("srun true").returncode == 13


def test_a_byte_order_mark_is_skipped_from_lua_5_2(case, tmp_path):
    case.lua("function slurm_runtime_apply_job_desc() print(_VERSION) return 0 end")
    version = case.output("srun true")
    script = FILES / "scripted.lua"
    (tmp_path / "runtime.lua").write_bytes(b"\xef\xbb\xbf" + script.read_bytes())
    case.cluster.publish(tmp_path / "runtime.lua")
    try:
        assert bool(case.run("srun true").returncode) == (version == "Lua 5.1")
    finally:
        case.cluster.publish(script)


def test_an_undefined_client_hook_is_skipped(case):
    case.lua("slurm_runtime_apply_env, slurm_runtime_apply_job_desc = nil, nil")
    case.run("srun true", check=True)
    assert case.hooks(program="srun") == ["apply_step_req", "apply_launch_params"]


def test_the_top_level_runs_for_every_call_and_nothing_persists(case):
    case.lua("""
        loads = (loads or 0) + 1
        slurm.log_debug("load %d", loads)
    """)
    case.run("srun true", check=True)
    # srun and slurmstepd each load it once more, when they start.
    assert case.logged("lua: load ") == ["1"] * (len(case.calls()) + 2)


def test_a_node_and_a_client_log_and_convert_alike(case):
    case.lua(r"""
        local function speak()
          slurm.log_debug('a "b" \\ \t\1\127') slurm.log_debug("caf\195\169 \255")
          slurm.log_debug("%d", slurm.time_str2mins("1:00:00") + slurm.from_json("[2]")[1])
          return slurm.SUCCESS
        end
        slurm_runtime_apply_env, slurm_runtime_setup, slurm_runtime_run = speak, speak, speak
    """)
    case.run("srun true", check=True)
    assert [(line["hook"], line["message"]) for line in case.events("log")] == [
        (hook, f"lua: {text}")
        for hook in ("apply_env", "setup", "run")
        for text in ('a "b" \\ \t\1\x7f', "caf\xe9 \\xff", "62")
    ]
    client, *on_node = (case.calls(hook=hook)[0] for hook in ("apply_env", "setup", "run"))
    assert {(tuple(call), call["digest"]) for call in on_node} == {
        (tuple(client), client["digest"])
    }


def test_log_lines_reach_slurms_log_at_their_level_and_the_trace(case):
    case.lua("""
        local function speak(id)
          slurm.log_info("info %s 100%%", id) slurm.log_debug("debug %s", id)
          return slurm.SUCCESS
        end
        slurm_runtime_setup, slurm_runtime_apply_step_req = speak, speak
    """)
    quiet, verbose = (case.run(f"srun {v} -w n1 true", check=True).stderr for v in ("", "-vv"))
    assert quiet == case.ids("srun: lua: info {0} 100%\n")
    assert case.ids("srun: debug:  lua: debug {1}\n") in verbose
    log = case.cluster.logs("n1", "slurmd")
    assert case.ids("lua: info {0}.0 100%") in log and case.ids("lua: debug {0}.0") not in log
    assert [(line["level"], line["host"]) for line in case.events("log")] == 2 * [
        (level, host) for host in ("submit", "n1") for level in ("info", "debug")
    ]
