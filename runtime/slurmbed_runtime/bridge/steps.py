"""srun's hooks for creating and launching a step."""

from __future__ import annotations

import posix
from _thread import allocate_lock

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime import applying, errors, step_id
from slurmbed_runtime.applying import Rejected
from slurmbed_runtime.bridge import fields, options, slurm
from slurmbed_runtime.checks import check_argv, check_environment
from slurmbed_runtime.records import LaunchParameters, StepRequest
from slurmbed_runtime.registry import NONE, OCI
from slurmbed_runtime.step_id import NO_VAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from slurmbed_runtime.selection import Choice

_RELEASES = ((24, 11), (26, 5))
# The step request is in no installed header. These are its LP64 offsets in each release.
_REQUEST = {
    "cpus": ("uint32_t *", 16, 24),
    "exclude": ("char **", 48, 56),
    "features": ("char **", 56, 64),
    "memory": ("uint64_t *", 88, 104),
    "name": ("char **", 96, 112),
    "min_nodes": ("uint32_t *", 112, 128),
    "max_nodes": ("uint32_t *", 116, 132),
    "nodelist": ("char **", 128, 144),
    "tasks": ("uint32_t *", 136, 152),
    "time_limit": ("uint32_t *", 204, 252),
    "step_id": ("slurm_step_id_t *", 160, 176),
    "srun_pid": ("uint32_t *", 188, 204),
    "async_launch": ("slurm_step_launch_params_t **", None, 96),
}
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
    pointers = _request_pointers(address)
    ids, async_launch = pointers.pop("step_id"), pointers.pop("async_launch", None)
    _het_steps[address] = ids.step_het_comp
    id = step_id.format_id(ids.job_id, _given(ids.step_id), het_step=_given(ids.step_het_comp))
    members = fields.Fields(pointers)
    request = StepRequest(id=id, **members.values)
    try:
        applying.apply(choice, "apply_step_req", request, lambda: members.store(request), id)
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


def _request_pointers(address: int) -> dict[str, Any]:
    release = (lib.SLURM_VERSION_NUMBER >> 16, lib.SLURM_VERSION_NUMBER >> 8 & 0xFF)
    if release in _RELEASES:
        pointers = {
            name: ffi.cast(kind, address + offset)
            for name, (kind, *offsets) in _REQUEST.items()
            if (offset := offsets[_RELEASES.index(release)]) is not None
        }
        if pointers.pop("srun_pid")[0] == posix.getpid():
            return pointers
    raise RuntimeError(f"the step request of this Slurm {release[0]}.{release[1]:02} is not known")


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
