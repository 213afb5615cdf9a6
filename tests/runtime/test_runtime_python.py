"""What a Python runtime is given and can change, proved by what the job then sees."""

import json

import hostlist
import pytest
from runtime_case import USER1

SRUN, SBATCH = "srun --runtime=scripted", "sbatch --runtime=scripted -o out"
SALLOC = "salloc --runtime=scripted"
STEP = "sh -c 'scontrol show step $SLURM_JOB_ID.0'"

# A hook's signature and body, a command, and parts of what that prints.
CHANGES = {
    "job: name, time and comment": (
        "apply_job_desc(self, job, _): job.name += '-x'; job.time_limit = 7; job.comment = 'a b'",
        f"{SRUN} -J mine sh -c 'squeue -h -j $SLURM_JOB_ID -o %j/%l/%k'",
        ["mine-x/7:00/a b"],
    ),
    "job: counts and memory": (
        "apply_job_desc(self, job, _): job.min_nodes = job.max_nodes = 2; job.tasks = 4; "
        "job.cpus_per_task = 2; job.memory_per_node = 100",
        f"{SBATCH} --mem-per-cpu=9 --wrap 'scontrol show job $SLURM_JOB_ID'",
        ["NumNodes=2 NumCPUs=8 NumTasks=4 CPUs/Task=2", "MinMemoryNode=100M"],
    ),
    "job: script, nodes and an unset field": (
        "apply_job_desc(self, job, _): job.script += 'hostname'; job.nodelist = 'n3'; "
        "job.partition = None",
        f"{SBATCH} -p nope --wrap 'echo first'",
        ["first\nn3"],
    ),
    "job: each het component": (
        "apply_job_desc(self, job, part): job.comment = f'{part.index}-{part.heterogeneous}'",
        f"{SALLOC} : --runtime=scripted squeue -h -o %k -S i",
        ["0-True\n1-True"],
    ),
    "step: name and time": (
        "apply_step_req(self, request, _): request.name = 'renamed'; request.time_limit -= 6",
        f"salloc {SRUN} -t 9 {STEP}",
        ["Name=renamed", "TimeLimit=00:03:00"],
    ),
    "step: counts": (
        "apply_step_req(self, request, _): request.min_nodes = request.max_nodes = 2; "
        "request.tasks = request.cpus = 4",
        f"salloc -N2 -n4 {SRUN} -N1 -n1 -l printenv SLURM_STEP_NUM_NODES",
        ["0: 2", "1: 2", "2: 2", "3: 2"],
    ),
    "step: memory and nodes": (
        "apply_step_req(self, request, _): request.memory_per_node = 50; request.nodelist = 'n2'",
        f"salloc -w n1,n2 {SRUN} -N1 -n1 {STEP}",
        ["mem=50M", "NodeList=n2"],
    ),
    "launch: command, folder, environment and labels": (
        "apply_launch_params(self, launch, _): launch.argv = ['/bin/sh', '-c', 'echo $A $PWD']; "
        "launch.cwd = '/var'; launch.env['A'] = 'set'; launch.label = True",
        f"{SRUN} false",
        ["0: set /var"],
    ),
    "launch: task prolog": (
        "apply_launch_params(self, launch, _): launch.task_prolog = '/home/case/prolog'",
        f"{SRUN} printenv FROM",
        ["prolog"],
    ),
    **{
        f"env: {command.partition(' --runtime=scripted')[0]}": (
            "apply_env(self, env, _): env['A'] = self.context; env.pop('B', None)",
            f"B=kept {command}",
            [f"<{command.split()[0]} removed>"],
        )
        for command in (
            f"{SRUN} ./show",
            "srun --export=NONE --runtime=scripted ./show",
            f"{SBATCH} show",
            f"{SALLOC} ./show",
        )
    },
    "setup: every task's environment": (
        "setup(self, step): step.env['A'] = str(step.node_id); del step.env['B']",
        f"B=kept {SRUN} -N2 ./show",
        ["<0 removed>", "<1 removed>"],
    ),
    "task_init: one task's environment": (
        "task_init(self, step, task): step.env['A'] = str(task.rank)",
        f"{SRUN} -n2 ./show",
        ["<0 removed>", "<1 removed>"],
    ),
    "run: wraps the task": (
        "run(self, step, task): task.argv[:0] = ['env', 'A=wrapped']; step.env['B'] = 'too'",
        f"{SRUN} ./show",
        ["<wrapped too>"],
    ),
    "run: wraps a batch script": (
        "run(self, step, task): task.argv[:0] = ['env', 'A=' + step.kind]",
        f"{SBATCH} show",
        ["<batch removed>"],
    ),
    "run: execs the task": (
        "run(self, step, task): os.execve(task.argv[0], task.argv, step.env | {'A': 'own'})",
        f"{SRUN} ./show",
        ["<own removed>"],
    ),
}


@pytest.mark.parametrize(("hook", "command", "parts"), CHANGES.values(), ids=CHANGES)
def test_changes(case, hook, command, parts):
    case.python(f"def {hook}")
    case.write("show", '#!/bin/sh\necho "<$A ${B-removed}>"\n')
    case.write("prolog", "#!/bin/sh\necho export FROM=prolog\n")
    printed = case.output(command)
    assert [part for part in parts if part not in printed] == [], printed


def test_export_none_gives_the_login_environment_and_the_runtimes(case):
    case.python("def apply_env(self, env, _): env['A'] = 'set'")
    script = "'echo $A ${B-removed} $SLURM_RUNTIME $MAIL'"
    printed = case.output(f"B=kept MAIL=mine {SBATCH} --export=NONE --wrap {script}")
    assert printed == "set removed runtime/scripted /var/mail/user1"
    assert case.calls(hook="run")[0]["runtime"] == "runtime/scripted"


def test_only_the_interactive_steps_srun_sees_a_changed_command(case):
    case.python("""
        def apply_interactive_step(self, step, _):
            self.log(step.command, "debug")
            step.command = "A=wrapped " + step.command
    """)
    assert "<wrapped>" in case.interact(SALLOC, 'echo "<$A>"')[1]
    assert case.logged("runtime/scripted: ") == ["srun --interactive --preserve-env --pty $SHELL"]


@pytest.mark.parametrize("change", ["RELEASE = (99, 5)", "_SIZES = (8,) * 5"])
def test_a_step_request_of_another_release_or_size_is_left_alone(case, change):
    case.python(f"""
        def init(self):
            from slurmbed_runtime.bridge import step_request
            step_request.{change}
        def apply_step_req(self, request, _):
            self.log(f"{{request.id}} {{request.name}}", "debug")
            request.name = "renamed"
    """)
    done = case.run(f"{SRUN} -J mine {STEP}", check=True)
    assert "Name=mine" in done.stdout and "warning: cannot set name" in done.stderr
    assert case.logged("runtime/scripted: ") == [case.ids("{0} None")]


def test_a_runtime_can_outgrow_pythons_first_block_and_use_any_codec(case):
    case.python("""
        def setup(self, step):
            self.texts = [str(number) * 40 for number in range(100_000)]
        def run(self, step, task):
            step.env["SEEN"] = self.texts[-1][:5] + "\xe9".encode("cp850").hex()
    """)
    assert case.output(f"{SRUN} -n2 printenv SEEN").split() == ["9999982"] * 2


def holds(record, **fields):
    assert {name: record[name] for name in fields} == fields


def test_what_the_records_hold(case):
    case.python("""
        def show(self, *records):
            import json
            fields = {name: getattr(one, name) for one in records for name in one.__slots__}
            fields["env"] = fields.get("env", {}).get("MINE")
            self.log(json.dumps(fields), "debug")
        apply_job_desc = apply_step_req = apply_launch_params = run = show
    """)
    options = "-J mine -t 5 -N2 -n3 -c2 --mem-per-cpu=10 -w n1,n2 -x n3 -D /var -m block"
    case.run(f"MINE=yes {SRUN} {options} echo 'a b'", check=True)
    job, request, launch, *tasks = map(json.loads, case.logged("runtime/scripted: "))

    asked = {"name": "mine", "min_nodes": 2, "max_nodes": 2, "tasks": 3}
    asked |= {"memory_per_cpu": 10, "memory_per_node": None, "exclude": "n3", "features": None}
    asked |= {"index": 0, "heterogeneous": False, "options": {}}
    holds(job, **asked, time_limit=5, cpus_per_task=2, work_dir="/var", qos=None)
    holds(request, **asked, cpus=6, id=case.ids("{0}"))
    assert hostlist.expand_hostlist(request["nodelist"]) == ["n1", "n2"]
    holds(launch, cwd="/var", env="yes", label=False)
    assert launch["argv"][1:] == ["a b"]
    step = {"job_id": case.first_job, "kind": "srun", "uid": USER1, "gid": USER1, "env": "yes"}
    step |= {"nodes": 2, "tasks": 3, "cpus_per_task": 2, "argv": ["/usr/bin/echo", "a b"]}
    for task in tasks:
        holds(task, **step)
    places = sorted((one["rank"], one["id"], one["node_id"], one["local_tasks"]) for one in tasks)
    assert places == [(0, 0, 0, 2), (1, 1, 0, 2), (2, 0, 1, 1)]


def test_each_process_loads_a_runtime_once_and_finishes_it(case):
    case.python("""
        def init(self):
            self.log(f"init {self.context} {self.index}", "debug")
        def fini(self):
            self.log(f"fini {self.context}", "debug")
    """)
    case.run(f"{SALLOC} : --runtime=runtime/scripted true", check=True)
    case.run(f"sbatch --test-only --runtime=scripted --wrap true && {SRUN} true", check=True)
    case.until("grep -o 'fini slurmstepd' /var/lib/slurmbed/trace.jsonl | uniq", "fini slurmstepd")
    # A client has loaded the default runtime first.
    assert sorted(case.logged("runtime/scripted: ")) == [
        *(f"fini {program}" for program in ("salloc", "sbatch", "slurmstepd", "srun")),
        *("init salloc 2", "init sbatch 2", "init slurmstepd 1", "init srun 2"),
    ]


HOOKS = "init apply_job_desc apply_step_req apply_env apply_launch_params setup task_init run"


@pytest.mark.parametrize("hook", HOOKS.split())
def test_an_exception_fails_the_operation_and_is_traced(case, hook):
    case.python(f"def {hook}(self, *given):\n    return 1 / 0")
    done = case.run(f"{SRUN} echo ran")
    assert done.returncode and not done.stdout
    (call,) = case.calls(hook=hook)
    assert call["error"].startswith("Traceback") and 'File "case.py", line 2' in call["error"]
    line = f"runtime/scripted: {hook}: case.py:2: ZeroDivisionError"
    assert line in (case.cluster.logs(daemon="slurmd") if hook == "setup" else done.stderr)
    case.settle()


MISTAKES = {
    "apply_job_desc(self, job, _): job.time_limit = '5'": (1, "time_limit must be None or a whole"),
    "apply_job_desc(self, job, _): job.timelimit = 5": (1, "no attribute 'timelimit'"),
    "apply_job_desc(self, job, _): return False": (1, "must return None or a Slurm code"),
    "apply_job_desc(self, job, _): raise Refused('over quota')": (1, "scripted: over quota\n"),
    "apply_job_desc(self, job, _): self.register(Argument('late'))": (1, "only be registered from"),
    "apply_env(self, env, _): env['A'] = 1": (1, "the variable A must be text"),
    "run(self, step, task): task.argv = []": (255, "argv must be a list of one or more"),
    "run(self, step, task): task.argv[0] = 'nope'": (2, "No such file or directory"),
    "run(self, step, task): os.execv('/etc/passwd', ['x'])": (13, "Permission denied"),
    "run(self, step, task): raise SystemExit(0)": (255, "SystemExit"),
}


@pytest.mark.parametrize(("hook", "outcome"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_named(case, hook, outcome):
    case.python(f"def {hook}")
    done = case.run(f"{SRUN} echo ran")
    assert (done.returncode, done.stdout) == (outcome[0], "") and outcome[1] in done.stderr


def test_a_runtime_may_use_libraries_threads_and_processes(case):
    case.python("""
        def setup(self, step):
            import ctypes, hashlib, sqlite3, ssl, subprocess, threading, time, yaml, zlib
            step.env["A"] = subprocess.check_output(["id", "-u"], text=True).strip()
            threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
    """)
    assert case.output(f"{SRUN} -n4 printenv A").split() == ["0"] * 4
    case.settle()


def test_the_users_python_settings_do_not_reach_the_runtime(case):
    case.write("binascii.py", "raise SystemExit('imported')")
    command = "PYTHONPATH=$PWD PYTHONHOME=/nope BYTES=$'\\xff' srun printenv PYTHONHOME BYTES"
    assert case.run(command, text=False, check=True).stdout == b"/nope\n\xff\n"


def test_the_scratch_example(case):
    task = "sh -c 'touch $TMPDIR/file && stat -c \"%n %U %a\" $TMPDIR'"
    printed = case.output(f"srun -w n1,n2 --runtime=scratch --scratch=/var/tmp {task}")
    assert printed.splitlines() == [case.ids("/var/tmp/scratch-{0}.0 user1 700")] * 2
    assert case.hooks().count("cleanup") == 2
    assert [case.output("ls /var/tmp", on=node) for node in ("n1", "n2")] == ["", ""]
    assert case.run("SLURM_SCRATCH=/etc srun --runtime=scratch true").returncode
