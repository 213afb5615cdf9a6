"""Which hooks each command calls: in what order, where, as whom and with which id."""

from collections import Counter

import pytest
from runtime_case import FILES, ROOT, USER1, USER2, Case

from slurmbed import Cluster

STEP = "srun: step_req({0}) env launch_params"
HET_SCRIPT = """
    #!/bin/sh
    #SBATCH -w n1
    #SBATCH hetjob
    #SBATCH -w n2
    srun true : true
"""

# A command, the client hooks that each program calls in order, and the tasks of each step and node.
CALLS = {
    "srun": (
        "srun -N3 -n6 --ntasks-per-node=2 true",
        ["srun: job_desc step_req({0}) env launch_params"],
        {"{0}.0 n1": 2, "{0}.0 n2": 2, "{0}.0 n3": 2},
    ),
    "het srun": (
        "srun -N1 -w n1 true : -N2 true",
        [
            "srun: job_desc job_desc step_req({0}) step_req({1}.0) "
            "env env launch_params launch_params"
        ],
        {"{0}+0.0 n1": 1, "{0}+1.0 n2": 1, "{0}+1.0 n3": 1},
    ),
    "srun --test-only": ("srun --test-only true", ["srun: job_desc"], {}),
    "sbatch": (
        "sbatch -w n2 --wrap 'srun true'",
        ["sbatch: job_desc env", STEP],
        {"{0}.batch n2": 1, "{0}.0 n2": 1},
    ),
    "het sbatch": (
        "sbatch het.sh",
        [
            "sbatch: job_desc env job_desc env",
            "srun: step_req({0}) step_req({1}.0) env env launch_params launch_params",
        ],
        {"{0}.batch n1": 1, "{0}+0.0 n1": 1, "{0}+1.0 n2": 1},
    ),
    "array": (
        "sbatch -w n1 --array=4-5%1 --wrap 'srun true'",
        ["sbatch: job_desc env", "srun: step_req({1}) env launch_params", STEP],
        {"{0}_4.batch n1": 1, "{0}_4.0 n1": 1, "{0}_5.batch n1": 1, "{0}_5.0 n1": 1},
    ),
    "salloc with a command": (
        "salloc -w n1 sh -c 'srun true; srun true'",
        ["salloc: env job_desc", STEP, STEP],
        {"{0}.0 n1": 1, "{0}.1 n1": 1},
    ),
    "salloc --no-shell": ("salloc --no-shell && scancel --me", ["salloc: env job_desc"], {}),
    "het salloc, and a step in its second component": (
        "salloc -w n1 : -w n2 srun --het-group=1 true",
        ["salloc: env job_desc job_desc", "srun: step_req({1}) env launch_params"],
        {"{0}+1.0 n2": 1},
    ),
    "het step in a plain job": (
        "salloc -w n1,n2 srun -N1 -w n1 true : -N1 -w n2 true",
        [
            "salloc: env job_desc",
            "srun: step_req({0}) step_req({0}.0+1) env env launch_params launch_params",
        ],
        {"{0}.0+0 n1": 1, "{0}.0+1 n2": 1},
    ),
}


def check_calls(case, clients, steps, uid=USER1):
    case.settle()
    calls = case.calls()
    assert {(call["runtime"], call["result"]) for call in calls} == {("runtime/lua", 0)}

    lines, stepds = {}, {}
    for call in calls:
        if call["program"] == "slurmstepd":
            stepds.setdefault(f"{call['id']} {call['host']}", []).append(call)
            continue
        assert (call["uid"], call["task_id"]) == (uid, None)
        word = call["hook"].removeprefix("apply_") + (f"({call['id']})" if call["id"] else "")
        lines.setdefault((call["host"], call["pid"]), [f"{call['program']}:"]).append(word)
    assert [" ".join(words) for words in lines.values()] == [case.ids(line) for line in clients]

    assert set(stepds) == {case.ids(step) for step in steps}
    for step, tasks in steps.items():
        seen = [(call["hook"], call["uid"], call["task_id"]) for call in stepds[case.ids(step)]]
        assert (seen[0], seen[-1]) == (("setup", ROOT, None), ("cleanup", ROOT, None))
        assert sorted(seen[1:-1], key=lambda call: call[2]) == [
            (hook, uid, task) for task in range(tasks) for hook in ("task_init", "run")
        ]


@pytest.mark.parametrize(("command", "clients", "steps"), CALLS.values(), ids=CALLS)
def test_calls(case, command, clients, steps):
    case.write("het.sh", HET_SCRIPT)
    case.run(command, check=True)
    check_calls(case, clients, steps)


def test_hooks_run_as_whoever_submits(case):
    case.run("srun -w n3 true", user="user2", on="n1", check=True)
    check_calls(case, CALLS["srun"][1], {"{0}.0 n3": 1}, USER2)
    assert {call["host"] for call in case.calls(program="srun")} == {"n1"}


@pytest.mark.parametrize(
    ("command", "salloc"),
    [
        ("salloc -w n2", "salloc: env interactive_step job_desc"),
        ("salloc -w n2 : -w n3", "salloc: env interactive_step job_desc job_desc"),
    ],
    ids=["plain", "het"],
)
def test_interactive_step(case, command, salloc):
    status, screen = case.interact(command, "echo on-$(hostname)")
    assert (status, "on-n2" in screen) == (0, True)
    step = "{0}+0.interactive n2" if ":" in command else "{0}.interactive n2"
    check_calls(case, [salloc, STEP], {step: 1})


def test_a_step_that_waits_for_cpus_is_applied_once(case):
    case.write(
        "busy.sh",
        """
        #!/bin/sh
        srun sh -c 'touch started; until scontrol show step | grep -q PENDING; do :; done' &
        until [ -e started ]; do sleep 0.05; done
        srun true && wait
        """,
    )
    case.run("salloc -n1 ./busy.sh", check=True)
    assert case.hooks().count("apply_step_req") == 2


def test_the_script_is_given_the_ids_in_the_trace(case):
    case.lua("""
        for name in pairs(_G) do
          if name:find("^slurm_runtime_") then
            _G[name] = function(...)
              local id, task = ...
              slurm.log_debug("%s %d %s %s %s", name:sub(15), select("#", ...),
                              tostring(id), type(task), tostring(task))
              return slurm.SUCCESS
            end
          end
        end
    """)
    case.run("srun -N2 -n4 --ntasks-per-node=2 true", check=True)
    expected = {
        "apply_job_desc 2 nil nil nil": 1,
        "apply_step_req 2 {0} nil nil": 1,
        "apply_env 2 nil nil nil": 1,
        "apply_launch_params 2 nil nil nil": 1,
        "setup 2 {0}.0 nil nil": 2,
        "cleanup 2 {0}.0 nil nil": 2,
        **{f"{hook} 2 {{0}}.0 number {n}": 2 for hook in ("task_init", "run") for n in (0, 1)},
    }
    assert Counter(case.logged("lua: ")) == {case.ids(line): n for line, n in expected.items()}


@pytest.fixture(scope="module")
def contained(slurm):
    """Extern steps, a TaskProlog, and salloc without its interactive step."""
    conf = {
        "PrologFlags": "Contain",
        "LaunchParameters": "-use_interactive_step",
        "TaskProlog": "/etc/slurm/task_prolog",
    }
    files = {"task_prolog": "#!/bin/sh\necho print prolog\n"}
    with Cluster(2, slurm=slurm, runtime=FILES / "scripted.lua", conf=conf, files=files) as cluster:
        yield cluster


EXTERN = {
    "plain": ("srun -w n1 true", ["{0}.extern n1"]),
    "always the default runtime": ("srun --runtime=none -w n1 true", ["{0}.extern n1"]),
    "array": ("sbatch -w n1 -a 4-5 --wrap true", ["{0}.extern n1", "{1}.extern n1"]),
    "het": ("srun -w n1 true : -w n2 true", ["{0}+0.extern n1", "{0}+0.extern n2"]),
}


@pytest.mark.parametrize(("command", "steps"), EXTERN.values(), ids=EXTERN)
def test_an_extern_step_has_no_task(contained, command, steps):
    case = Case(contained)
    case.run(command, check=True)
    case.settle()
    extern = [call for call in case.calls() if str(call["id"]).endswith(".extern")]
    assert sorted((f"{call['id']} {call['host']}", call["hook"]) for call in extern) == [
        (case.ids(step), hook) for step in steps for hook in ("cleanup", "setup")
    ]


def test_salloc_starts_a_shell_without_the_interactive_step_hook(contained):
    case = Case(contained)
    # On a terminal the shell can look for it before salloc has handed it over, and stop for good.
    assert case.output("salloc", input="echo on-$(hostname)\n") == "on-submit"
    case.settle()
    assert case.hooks(program="salloc") == ["apply_env", "apply_job_desc"]


def test_the_task_prolog_lies_between_task_init_and_run(contained):
    case = Case(contained)
    case.lua("""
        local function say(word) print(word) io.stdout:flush() return slurm.SUCCESS end
        function slurm_runtime_task_init() return say("task_init") end
        function slurm_runtime_run() return say("run") end
    """)
    assert case.output("srun echo task").split() == ["task_init", "prolog", "run", "task"]
    case.settle()


def test_the_step_manager_calls_no_client_hook(contained, since, only_since):
    only_since("24.05", "step manager")
    case = Case(contained)
    srun = "srun --async" if since("26.05") else "srun"
    wait = "until [ -e ran ]; do sleep 0.05; done"
    case.run(f"salloc --stepmgr sh -c '{srun} touch ran && {wait}'", check=True)
    case.settle()
    assert case.hooks(program="srun") == ["apply_step_req", "apply_env", "apply_launch_params"]
    stepd = case.hooks(program="slurmstepd")
    assert sorted(stepd) == ["cleanup", "cleanup", "run", "setup", "setup", "task_init"]


@pytest.mark.slow
def test_a_failed_extern_setup_holds_the_job_and_drains_no_node(contained):
    case = Case(contained)
    case.lua("function slurm_runtime_setup(id) return id:find('extern') and slurm.ERROR or 0 end")
    case.run("sbatch --wrap 'sleep infinity'", check=True)
    case.until("squeue -h -o '%T %r'", "PENDING launch failed requeued held")
    assert case.output("sinfo -h -R") == ""
    case.end()
