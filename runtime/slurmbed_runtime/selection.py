"""From one component's options and variables to its runtime and that runtime's values."""

from __future__ import annotations

from slurmbed_runtime import errors
from slurmbed_runtime.arguments import ArgumentValue, convert, to_text
from slurmbed_runtime.records import Component
from slurmbed_runtime.registry import OCI, NotFound, full_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from slurmbed_runtime.arguments import Argument
    from slurmbed_runtime.plugin import Runtime
    from slurmbed_runtime.registry import Registry

    # An argument, its value, the value's source, and the assignment if that is a variable.
    _Given = tuple[Argument, object, str, str | None]

_RUNTIME_VARIABLES = {name: f"{name.upper()}_RUNTIME" for name in ("srun", "sbatch", "salloc")}


class BadOption(Exception):
    """The options cannot be used. Each argument is one line for the user."""


class Choice:
    """A component's runtime. `named` is false if it is only the default."""

    def __init__(self, registry: Registry, runtime: Runtime, named: bool, index: int) -> None:
        self.registry = registry
        self.runtime = runtime
        self.named = named
        self.exported = runtime.name if named else None
        """What the job is to see as SLURM_RUNTIME."""
        self.component = Component(index=index, heterogeneous=False, options={})


def asks_for_list(registry: Registry, environ: Mapping[str, str]) -> bool:
    return environ.get(_RUNTIME_VARIABLES.get(registry.context, ""), "").lower() == "list"


def runtime_from_environment(
    registry: Registry, environ: Mapping[str, str], index: int
) -> Runtime | None:
    """Load the runtime that the command's own variable names."""
    runtime = None
    for variable, value in _read(environ, _RUNTIME_VARIABLES.get(registry.context), index):
        try:
            runtime = registry.load(value) if value else runtime
        except NotFound as missing:
            reason = errors.strerror(errors.ESLURM_PLUGIN_INVALID)
            raise BadOption(
                str(missing), f"unable to load runtime {variable}={value}: {reason}"
            ) from None
    return runtime


def named(
    registry: Registry,
    index: int,
    options: Sequence[tuple[str, str | None]],
    environ: Mapping[str, str],
) -> Runtime | None:
    """Load the runtime that --runtime names, or else the command's variable."""
    names = {full_name(value or "") for name, value in options if name == "runtime"}
    if len(names) > 1:
        raise BadOption("--runtime may only be given once")
    runtime = runtime_from_environment(registry, environ, index)
    return registry.load(names.pop()) if names else runtime


def choose(
    registry: Registry,
    default: Runtime,
    index: int,
    options: Sequence[tuple[str, str | None]],
    environ: Mapping[str, str],
    directives: int = 0,
) -> Choice:
    """`options` holds --runtime and the runtimes' options, in the order they were given.

    The first `directives` of them are from `#SBATCH` lines, whose values a variable overrides.
    """
    runtime = named(registry, index, options, environ)
    choice = Choice(registry, runtime or default, runtime is not None, index)

    def owned(given: Sequence[tuple[str, str | None]]) -> list[_Given]:
        return [
            (_owned(registry, choice.runtime, name), value, "cli", None)
            for name, value in given
            if name != "runtime"
        ]

    values = owned(options[:directives])
    for argument, name, text in variables_of(choice, environ):
        values.append((argument, text or None, "env", f"{name}={text}"))
    _accept(choice, values + owned(options[directives:]))
    return choice


def variables_of(choice: Choice, environ: Mapping[str, str]) -> list[tuple[Argument, str, str]]:
    """The variables that are set for a component's options, with their values."""
    registry = choice.registry
    return [
        (argument, name, text)
        for argument in registry.arguments_of(choice.runtime)
        for name, text in _read(
            environ, getattr(argument, f"{registry.context}_env", None), choice.component.index
        )
    ]


def choose_from_data(
    registry: Registry, default: Runtime, index: int, name: str | None, data: Mapping[str, object]
) -> Choice:
    """As `choose`, for a REST request: `data` maps the arguments' fields to JSON values."""
    choice = Choice(registry, registry.load(name) if name else default, bool(name), index)
    fields = {argument.field: argument for argument in registry.arguments_of(choice.runtime)}
    for field in data:
        if field not in fields:
            raise BadOption(f"{field} is not a field of {choice.runtime.name}")
    _accept(choice, [(fields[key], value, "data", None) for key, value in data.items()])
    return choice


def check_container(runtime: Runtime, given: Mapping[str, str | None]) -> None:
    """Slurm's --container is runtime/oci's. The srun of scrun also gives --container-id."""
    if "container" in given and "container-id" not in given and runtime.name != OCI:
        raise BadOption(f"--container is not an option of {runtime.name}")


def exports(choice: Choice, het_offset: int | None) -> dict[str, str]:
    """The variables that carry a component's values to what the command starts."""
    registry = choice.registry
    suffix = "" if het_offset is None else f"_HET_GROUP_{het_offset}"
    variables = {}
    for argument in registry.arguments_of(choice.runtime):
        name = argument.srun_env if registry.context == "scrun" else argument.slurm_env
        if name and argument.name in choice.component.options:
            variables[name + suffix] = to_text(choice.component.options[argument.name])
    return variables


def _read(environ: Mapping[str, str], variable: str | None, index: int) -> list[tuple[str, str]]:
    names = (variable, f"{variable}_HET_GROUP_{index}") if variable else ()
    return [(name, environ[name]) for name in names if name in environ]


def _owned(registry: Registry, runtime: Runtime, name: str) -> Argument:
    argument = registry.arguments.get(name, {}).get(runtime.name)
    if argument is None:
        raise BadOption(f"--{name} is not an option of {runtime.name}")
    return argument


def _accept(choice: Choice, values: list[_Given]) -> None:
    registry, index = choice.registry, choice.component.index
    with registry.lock.writer:
        for argument, given, source, _ in values:
            early = argument.on_arg_early_pass and source != "data"
            if early and not _offer(choice, argument, given, source, None):
                registry.calls.log("error", _rejection(argument, given))
        for runtime in registry.loaded.values():
            _reset(registry, runtime, index)
        for argument, given, source, assignment in values:
            if not _offer(choice, argument, given, source, index):
                lines = [_rejection(argument, given)]
                if assignment:
                    lines.append(f"unable to process environment variable {assignment}")
                raise BadOption(*lines)
            choice.component.options[argument.name] = convert(argument, given)


def _reset(registry: Registry, runtime: Runtime, index: int) -> None:
    if registry.calls.invoke_quietly(runtime, "reset_args", lambda: runtime.reset_args(index)):
        raise BadOption(f"{runtime.name} could not reset its arguments")


def _offer(
    choice: Choice, argument: Argument, given: object, source: str, index: int | None
) -> bool:
    try:
        value = ArgumentValue(argument, convert(argument, given), source, index)
    except ValueError:
        return False
    callback = argument.on_arg_early_pass if index is None else argument.on_arg
    if callback is None:
        return True
    answers: list[bool] = []
    calls = choice.registry.calls
    calls.invoke_quietly(choice.runtime, "on_arg", lambda: answers.append(callback(value)))
    return any(answers)


def _rejection(argument: Argument, given: object) -> str:
    return f"--{argument.name} rejected value: {'(null)' if given is None else given}"
