"""slurmstepd's side. Tasks are forked after `setup`, so each inherits this module's state."""

from __future__ import annotations

import posix

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime import errors, step_id, trace
from slurmbed_runtime.bridge import slurm
from slurmbed_runtime.bridge.slurm import calls, registry
from slurmbed_runtime.bridge.spank import Spank
from slurmbed_runtime.checks import check_argv, check_environment
from slurmbed_runtime.records import Step, Task
from slurmbed_runtime.registry import LUA, InitFailed, NotFound

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from slurmbed_runtime.plugin import Runtime

# What `setup` tells the C: that it has nothing more to call, every hook, or only `ending`.
_NO_RUNTIME, _SET_UP, _OBSERVED = range(3)

_runtime: Runtime
_step: Step
_task: Task


def setup(handle: int, name: bytes) -> int:
    global _runtime, _step
    try:
        _runtime = registry.load(slurm.decode(name) or registry.default_name())
    except (NotFound, InitFailed) as failure:
        calls.log("error", str(failure))
        return errors.ERROR
    _step = _read_step(Spank(handle))
    if registry.is_slurms(_runtime.name):
        return _OBSERVED if _runtime.name == LUA else _NO_RUNTIME
    action = _changing_environment(handle, lambda: _runtime.setup(_step))
    code = calls.invoke(_runtime, "setup", action, _step.id)
    if code:
        calls.log("error", f"_step_setup: runtime setup failed: {errors.strerror(code)}")
    return errors.ERROR if code else _SET_UP


def ended_by(hook: str, pid: int) -> None:
    """In the copy of slurmstepd that stood by."""
    message = f"slurmstepd ended during the runtime's {hook}"
    trace.write("exited", process=pid, error=message)
    calls.log("error", message)


def task_init(handle: int, id: int, rank: int) -> int:
    """Fails the task only for an exception: a returned failure is just logged."""
    global _task
    _task = Task(id=id, rank=rank, argv=list(_step.argv))
    if _sees_records():
        _step.env = Spank(handle).environment()
    action = _changing_environment(handle, lambda: _runtime.task_init(_step, _task))
    _log_failure("task_init", calls.invoke(_runtime, "task_init", action, _step.id, _task.id))
    return errors.ERROR if calls.raised else errors.SUCCESS


def run(address: int) -> int:
    """Returns 0 to have the task executed, or the errno of the exec that did not happen."""
    target = ffi.cast("sb_exec_t *", address)
    argv: list[str] = []
    env: dict[str, str] = {}
    if _sees_records():
        argv, env = slurm.strings(target.argv), slurm.environment(target.env)
        _step.env = dict(env)
        if _task.argv == list(_step.argv):
            _task.argv = list(argv)

    def action() -> object:
        result = _runtime.run(_step, _task)
        if _sees_records() and result in (None, errors.SUCCESS, errors.ESLURM_NOT_SUPPORTED):
            if _step.env != env:
                check_environment(_step.env, env)
                target.env = slurm.new_environment(_step.env)
            if _task.argv != argv:
                check_argv(_task.argv)
                target.argv = slurm.new_strings(_task.argv)
                target.path = lib.slurm_xstrdup(slurm.encode(_search(_task.argv[0], _step.env)))
        return result

    code = calls.invoke(_runtime, "run", action, _step.id, _task.id)
    return errors.SUCCESS if code == errors.ESLURM_NOT_SUPPORTED else code


def hook_execs() -> None:
    calls.execs()


def ending() -> None:
    """Tell the trace's readers that a cleanup follows: srun can return before it."""
    trace.write("ending", id=_step.id)


def cleanup() -> None:
    code = calls.invoke(_runtime, "cleanup", lambda: _runtime.cleanup(_step), _step.id)
    _log_failure("cleanup", code)
    registry.fini()


def _sees_records() -> bool:
    """A Lua script gets only ids, so its tasks need not pay for the rest."""
    return _runtime.name != LUA


def _log_failure(hook: str, code: int) -> None:
    if code and _runtime.name != LUA:
        calls.log("error", f"{_runtime.name}: {hook} failed: {errors.strerror(code)}")


def _changing_environment(handle: int, hook: Callable[[], object]) -> Callable[[], object]:
    def action() -> object:
        before = dict(_step.env)
        result = hook()
        check_environment(_step.env, before)
        Spank(handle).update_environment(before, _step.env)
        return result

    return action if _sees_records() else hook


def _read_step(spank: Spank) -> Step:
    env = spank.environment()
    het = env.pop(slurm.HET_VARIABLE, "")
    spank.update_environment({slurm.HET_VARIABLE: het}, {})
    job, step = spank.number("S_JOB_ID"), spank.number("S_JOB_STEPID")
    if step == step_id.EXTERN and (leader := lib.sb_het_job_id(job)):
        het = f"{leader}+0"
    first, _, second = het.partition("+")
    offset = int(second) if second.isdecimal() else None
    array = spank.number("S_JOB_ARRAY_ID"), spank.number("S_JOB_ARRAY_TASK_ID")
    return Step(
        id=step_id.format_id(
            job,
            step,
            array=None if array[1] == step_id.NO_VAL else array,
            het_job=(int(first), offset) if first.isdecimal() and offset is not None else None,
            het_step=None if first else offset,
        ),
        kind=step_id.NAMES.get(step, "srun"),
        job_id=job,
        uid=spank.number("S_JOB_UID"),
        gid=spank.number("S_JOB_GID"),
        nodes=spank.number("S_JOB_NNODES"),
        node_id=spank.number("S_JOB_NODEID"),
        tasks=spank.number("S_JOB_TOTAL_TASK_COUNT"),
        local_tasks=spank.number("S_JOB_LOCAL_TASK_COUNT"),
        cpus_per_task=spank.number("S_STEP_CPUS_PER_TASK"),
        argv=tuple(spank.argv()),
        env=env,
    )


def _search(program: str, env: dict[str, str]) -> str:
    if "/" in program:
        return program
    for folder in env.get("PATH", "/usr/bin:/bin").split(":"):
        path = f"{folder or '.'}/{program}"
        if posix.access(path, posix.X_OK):
            return path
    raise FileNotFoundError(2, "No such file or directory", program)
