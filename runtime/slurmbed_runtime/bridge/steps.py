"""srun's hooks for creating and launching a step."""

from __future__ import annotations

from _thread import allocate_lock

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime import applying, errors, step_id
from slurmbed_runtime.applying import Rejected
from slurmbed_runtime.bridge import fields, options, slurm, step_request
from slurmbed_runtime.checks import check_argv, check_environment
from slurmbed_runtime.records import LaunchParameters, StepRequest
from slurmbed_runtime.registry import NONE, OCI
from slurmbed_runtime.step_id import NO_VAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from slurmbed_runtime.selection import Choice

_LAUNCH = {
    "buffered": "buffered_stdio",
    "cwd": "cwd",
    "label": "labelio",
    "task_epilog": "task_epilog",
    "task_prolog": "task_prolog",
}

_het_steps: dict[int, int] = {}
"""By request, in the order of the components: the het step component, or NO_VAL."""
_waiting: dict[int, Any] = {}
_arriving = allocate_lock()
_applied = allocate_lock()
_applied.acquire()


def create(address: int) -> int:
    # srun sends the same request again while the nodes are busy.
    if address in _het_steps:
        return errors.SUCCESS
    position = len(_het_steps)
    choice = options.choice(position)
    pointers = step_request.pointers(address)
    ids, async_launch = pointers.pop("step_id", None), pointers.pop("async_launch", None)
    _het_steps[address] = ids.step_het_comp if ids else NO_VAL
    if ids:
        id = step_id.format_id(ids.job_id, _given(ids.step_id), het_step=_given(ids.step_het_comp))
    else:
        id = slurm.environment(lib.environ).get("SLURM_JOB_ID", "")
    members = fields.Fields(pointers)
    request = StepRequest(id=id, **members.values)

    def store() -> None:
        members.store(request)
        unknown = set(StepRequest.__slots__) - {"id", *members.values}
        if lost := sorted(name for name in unknown if getattr(request, name) is not None):
            slurm.warn(f"cannot set {', '.join(lost)}: this Slurm's step request is not known")

    try:
        applying.apply(choice, "apply_step_req", request, store, id)
        if async_launch and async_launch[0]:
            _apply_launch({position: async_launch[0]})
    except Rejected:
        return errors.ERROR
    return errors.SUCCESS


def launch(address: int) -> int:
    """Each het component arrives on its own thread. None may start unless all are accepted."""
    parameters = ffi.cast("slurm_step_launch_params_t *", address)
    with _arriving:
        _waiting[parameters.het_job_offset if len(_het_steps) > 1 else 0] = parameters
        last = len(_waiting) >= len(_het_steps)
    if not last:
        # After a refusal the last thread may end the process instead.
        with _applied:
            return errors.SUCCESS
    try:
        _apply_launch(dict(sorted(_waiting.items())))
    except Rejected:
        if options.submitted:
            return errors.ERROR
        # Only a launch that fails on the nodes gives the step's CPUs back to the allocation.
        for one in _waiting.values():
            env = slurm.environment(one.env) | {slurm.RUNTIME_VARIABLE: slurm.REFUSED}
            one.env, one.envc = slurm.new_environment(env), len(env)
    if _applied.locked():
        _applied.release()
    return errors.SUCCESS


def _given(number: int) -> int | None:
    return None if number == NO_VAL else number


def _apply_launch(launches: dict[int, Any]) -> None:
    choices = {position: options.choice(position) for position in launches}
    envs = {position: slurm.environment(one.env) for position, one in launches.items()}
    for position, choice in choices.items():
        applying.apply_env(choice, envs[position])
    for position, choice in choices.items():
        parameters = launches[position]
        env = _apply_launch_params(parameters, envs[position], choice)
        env.pop(slurm.HET_VARIABLE, None)
        # Named even if it is the default, so that a publish cannot come between.
        env[slurm.RUNTIME_VARIABLE] = choice.runtime.name
        slurm.name_runtime(lib.sb_launch_runtime(parameters), choice.runtime.name)
        if choice.runtime.name not in (NONE, OCI) and (het := _het(parameters, position, choice)):
            env[slurm.HET_VARIABLE] = het
        parameters.env, parameters.envc = slurm.new_environment(env), len(env)


def _apply_launch_params(parameters: Any, env: dict[str, str], choice: Choice) -> dict[str, str]:
    members = fields.members(parameters, _LAUNCH)
    argv = slurm.strings(parameters.argv, parameters.argc)
    record = LaunchParameters(argv=list(argv), env=dict(env), **members.values)

    def store() -> None:
        check_environment(record.env, env)
        members.store(record)
        if record.argv != argv:
            check_argv(record.argv)
            parameters.argv, parameters.argc = slurm.new_strings(record.argv), len(record.argv)

    applying.apply(choice, "apply_launch_params", record, store)
    return record.env


def _het(parameters: Any, position: int, choice: Choice) -> str:
    if parameters.het_job_id not in (0, NO_VAL):
        offset = position if len(_het_steps) > 1 else choice.component.index
        return f"{parameters.het_job_id}+{offset}"
    component = list(_het_steps.values())[position]
    return "" if component == NO_VAL else f"+{component}"
