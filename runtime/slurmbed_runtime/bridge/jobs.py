"""The hooks that precede a job's submission, in the order that each command calls them."""

from __future__ import annotations

import posix

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime import applying, errors, selection
from slurmbed_runtime.applying import Rejected
from slurmbed_runtime.bridge import fields, options, slurm
from slurmbed_runtime.bridge.slurm import registry
from slurmbed_runtime.records import InteractiveStep, JobDescription
from slurmbed_runtime.selection import BadOption

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from slurmbed_runtime.selection import Choice

DATA_VARIABLE = "SLURMBED_RUNTIME_DATA"

_MEMBERS = {name: name for name in JobDescription.__slots__ if not name.startswith("memory")} | {
    "array": "array_inx",
    "exclude": "exc_nodes",
    "memory": "pn_min_memory",
    "nodelist": "req_nodes",
    "stderr": "std_err",
    "stdin": "std_in",
    "stdout": "std_out",
    "tasks": "num_tasks",
    "tasks_per_node": "ntasks_per_node",
}

_tested = 0
_scrun_env: dict[str, str] = {}


def submit(job: int, job_list: int) -> int:
    """Returns 0, or the errno with which the submission fails."""
    # The other commands send the same request again while the controller is busy.
    if options.submitted and registry.context not in ("slurmrestd", "scrontab"):
        return errors.SUCCESS
    options.submitted = True
    jobs = _descriptions(job, job_list)
    # scrontab parses every entry again after a failed edit.
    return _apply(jobs, lib.sb_components - len(jobs))


def test(job: int, job_list: int) -> int:
    """--test-only. srun asks about its components one by one."""
    global _tested
    jobs = _descriptions(job, job_list)
    _tested += len(jobs)
    return _apply(jobs, _tested - len(jobs))


def granted_to_scrun(address: int) -> None:
    """scrun takes the environment of its sruns from the allocation."""
    granted = ffi.cast("resource_allocation_response_msg_t *", address)
    if _scrun_env:
        env = slurm.environment(granted.environment) | _scrun_env
        granted.environment = slurm.new_environment(env)


def _apply(jobs: list[Any], first: int) -> int:
    try:
        if registry.context == "slurmrestd":
            _rest(jobs)
        elif registry.context == "scrun":
            _scrun(jobs[0])
        else:
            choices = [options.choice(first + position) for position in range(len(jobs))]
            _COMMANDS[registry.context](jobs, choices)
    except Rejected as rejection:
        # The other commands would take some codes as a reason to try again.
        return rejection.code if registry.context in ("slurmrestd", "scrontab") else errors.ERROR
    except options.PROBLEMS as problem:
        options.report(problem)
        unusable = isinstance(problem, BadOption)
        return errors.ESLURM_REST_FAIL_PARSING if unusable else errors.ESLURM_PLUGIN_INVALID
    return errors.SUCCESS


def _srun(jobs: list[Any], choices: list[Choice]) -> None:
    for job, choice in zip(jobs, choices, strict=True):
        _apply_job_desc(job, choice)


def _sbatch(jobs: list[Any], choices: list[Choice]) -> None:
    """There is one batch step, and it has the first component's runtime and environment."""
    env = _environment(jobs[0])
    if lib.SB_SLURM_HAS_RUNTIMES and "SLURM_RUNTIME" not in options.inherited:
        # 26.11's pre-release has exported SBATCH_RUNTIME, even where `#SBATCH` overrides it.
        env.pop("SLURM_RUNTIME", None)
    for position, (job, choice) in enumerate(zip(jobs, choices, strict=True)):
        _apply_job_desc(job, choice)
        applying.apply_env(choice, env, position if len(jobs) > 1 else None)
    _send_environment(jobs[0], env, choices[0])


def _scrontab(jobs: list[Any], choices: list[Choice]) -> None:
    for job, choice in zip(jobs, choices, strict=True):
        _sbatch([job], [choice])


def _salloc(jobs: list[Any], choices: list[Choice]) -> None:
    before = slurm.environment(lib.environ)
    env = dict(before)
    applying.apply_env(choices[0], env)
    if (
        "use_interactive_step" in (slurm.text(lib.slurm_conf.launch_params) or "")
        and not options.has_command
        and "no-shell" not in options.stock_options
    ):
        _apply_interactive_step(choices[0], env)
    _srun(jobs, choices)
    for name in before.keys() - env.keys():
        posix.unsetenv(name)
    for name, value in env.items() - before.items():
        posix.putenv(name, value)


def _scrun(job: Any) -> None:
    choice = selection.choose(registry, options.default, 0, [], slurm.environment(lib.environ))
    _apply_job_desc(job, choice)
    applying.apply_env(choice, _scrun_env)


def _rest(jobs: list[Any]) -> None:
    """Stock slurmrestd drops fields that it does not know, so the environment carries them."""
    registry.unload_if_edited()
    envs = [_environment(job) for job in jobs]
    choices = [_choose_from(job, envs[index], index) for index, job in enumerate(jobs)]
    for index, (job, choice) in enumerate(zip(jobs, choices, strict=True)):
        choice.component.heterogeneous = len(jobs) > 1
        _apply_job_desc(job, choice)
        applying.export(choice, envs[0], index if len(jobs) > 1 else None)
    for job, env, choice in zip(jobs, envs, choices, strict=True):
        if job.environment:
            _send_environment(job, env, choice)


_COMMANDS = {"srun": _srun, "sbatch": _sbatch, "salloc": _salloc, "scrontab": _scrontab}


def _choose_from(job: Any, env: dict[str, str], index: int) -> Choice:
    import json

    try:
        data = json.loads(env.pop(DATA_VARIABLE, "{}"))
    except ValueError as error:
        raise BadOption(f"{DATA_VARIABLE} is not JSON: {error}") from None
    if not isinstance(data, dict):
        raise BadOption(f"{DATA_VARIABLE} must be a JSON object")
    field = lib.sb_job_runtime(job)
    name = env.get(slurm.RUNTIME_VARIABLE) or (slurm.text(field[0]) if field else None)
    default = registry.load(registry.default_name())
    return selection.choose_from_data(registry, default, index, name, data)


def _apply_job_desc(job: Any, choice: Choice) -> None:
    slurm.name_runtime(lib.sb_job_runtime(job), choice.runtime.name if choice.named else None)
    members = fields.members(job, _MEMBERS)
    record = JobDescription(**members.values)

    def store() -> None:
        changed = members.store(record)
        # The controller ignores a count that is not marked as the user's own.
        for name, flag in (("tasks", lib.JOB_NTASKS_SET), ("cpus_per_task", lib.JOB_CPUS_SET)):
            if name in changed:
                job.bitflags &= ~flag
                job.bitflags |= 0 if getattr(record, name) is None else flag
        if changed & {"tasks", "cpus_per_task"} and "min_cpus" not in changed:
            job.min_cpus = (record.tasks or record.min_nodes or 1) * (record.cpus_per_task or 1)

    applying.apply(choice, "apply_job_desc", record, store)


def _apply_interactive_step(choice: Choice, env: dict[str, str]) -> None:
    folder, slash, _ = (slurm.text(lib.program_invocation_name) or "").rpartition("/")
    command = f"{folder}{slash}srun "
    if container := options.first_container():
        from shlex import quote

        command += f"--container={quote(container)} "
    command += slurm.text(lib.slurm_conf.interactive_step_opts) or ""
    if "container" in options.stock_options:
        # Slurm's command has the last component's bundle, and its variable the first it met.
        lib.sb_interactive_command = lib.slurm_xstrdup(slurm.encode(command))
        if not container and "SLURM_CONTAINER" not in options.inherited:
            env.pop("SLURM_CONTAINER", None)
    members = fields.Fields({"command": ffi.addressof(lib, "sb_interactive_command")})
    members.values["command"] = command
    step = InteractiveStep(command=command)
    applying.apply(choice, "apply_interactive_step", step, lambda: members.store(step))


def _descriptions(job: int, job_list: int) -> list[Any]:
    if not job_list:
        return [ffi.cast("job_desc_msg_t *", job)]
    iterator = lib.slurm_list_iterator_create(ffi.cast("list_t *", job_list))
    jobs = []
    while item := lib.slurm_list_next(iterator):
        jobs.append(ffi.cast("job_desc_msg_t *", item))
    lib.slurm_list_iterator_destroy(iterator)
    return jobs


def _environment(job: Any) -> dict[str, str]:
    return slurm.environment(job.environment, job.env_size)


def _send_environment(job: Any, env: dict[str, str], choice: Choice) -> None:
    env.pop(slurm.RUNTIME_VARIABLE, None)
    if choice.named:
        env[slurm.RUNTIME_VARIABLE] = choice.runtime.name
    if env != _environment(job):
        lib.slurm_env_array_free(job.environment)
        job.environment, job.env_size = slurm.new_environment(env), len(env)
