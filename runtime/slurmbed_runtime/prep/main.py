"""The program that Slurm runs as all six of its scripts when the stack has a Python plugin."""

import os
import signal
import sys

from slurmbed_configless import envelope
from slurmbed_runtime import trace
from slurmbed_runtime.calls import describe
from slurmbed_runtime.plugin import Refused
from slurmbed_runtime.prep import job_source, script
from slurmbed_runtime.prep.records import Task
from slurmbed_runtime.prep.settings import POINTS, SCRIPT, TASK_EPILOG
from slurmbed_runtime.prep.stack import Stack


def main(arguments: list[str]) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Not SLURM_CONF, which in a task is the user's. Light nodes share /run/slurm/conf.
    own = ("/etc/slurm", f"/var/spool/slurmd/{os.uname().nodename}/conf-cache")
    folder = next((path for path in own if os.path.exists(f"{path}/slurm.conf")), "/run/slurm/conf")
    stack = Stack(envelope.find(f"{folder}/{envelope.NAME}"))
    if arguments == ["--check"]:
        return _check(stack)

    env = _environment()
    points = {point.context: point for point in POINTS}
    if not (point := points.get(env.get("SLURM_SCRIPT_CONTEXT", ""))):
        sys.exit("this is the PrEp stack, which only Slurm runs; --check loads its plugins")
    trace.program = point.program
    id, task = env["SLURM_JOB_ID"], None
    if point.of_task:
        id = _step_id()
        step = id.partition(".")[2].partition("+")[0]
        task = Task(step, int(env["SLURM_LOCALID"]), int(env["SLURM_PROCID"]))
    job = job_source.fetch(point, int(id.partition(".")[0]), env)
    status, output = stack.run(point, id, job, task, env)
    (sys.stderr if point is TASK_EPILOG else sys.stdout).buffer.write(output)
    return status


def _check(stack: Stack) -> int:
    """Refuse what would keep slurmctld from starting, were the plugins its own."""
    problems = []
    for name in stack.settings.plugins:
        if name == SCRIPT:
            problems += [
                f"prep/script: {point.key}: {reason}"
                for point in POINTS
                for path in stack.settings.scripts.get(point.callback, [])
                if point.program == "slurmctld" and (reason := script.unrunnable(path))
            ]
            continue
        try:
            stack.plugin(name).load()
        except Refused as refusal:
            problems.append(f"prep/{name}: {refusal}")
        except BaseException as exception:
            problems.append(f"prep/{name}: {describe(exception)[0]}")
    for problem in problems:
        print(f"fatal: {problem}", file=sys.stderr)
    return int(bool(problems))


def _environment() -> dict[str, str]:
    """Return the environment as Slurm gave it. Python adds LC_CTYPE to `os.environ`."""
    with open("/proc/self/environ", "rb") as file:
        entries = (entry.partition("=") for entry in os.fsdecode(file.read()).split("\0"))
        return {name: value for name, equals, value in entries if name and equals}


def _step_id() -> str:
    """Read our parent's title, `slurmstepd: [12.0]`. A het job's SLURM_JOB_ID is its leader's."""
    with open(f"/proc/{os.getppid()}/cmdline") as file:
        return file.read().partition("[")[2].partition("]")[0].split()[0]
