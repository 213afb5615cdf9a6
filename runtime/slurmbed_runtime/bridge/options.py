"""A client's option parsing: collects what getopt_long finds, one component at a time."""

from __future__ import annotations

import posix

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime import arguments, errors, leniency, selection
from slurmbed_runtime.bridge import slurm
from slurmbed_runtime.bridge.slurm import calls, registry
from slurmbed_runtime.registry import NONE, PREFIX, InitFailed, NotFound
from slurmbed_runtime.selection import BadOption, Choice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from slurmbed_runtime.plugin import Runtime

PROBLEMS = (BadOption, NotFound, InitFailed)
_LISTED = _TAKEN = 1

default: Runtime
stock_options: dict[str, str | None] = {}
"""Slurm's own long options, over all components."""
inherited: dict[str, str] = {}
"""The environment before the command exported anything to it."""
has_command = False
submitted = False
"""Whether the command has asked for a job of its own."""

_choices: dict[int, Choice] = {}
_ours: list[tuple[str, str | None]] = []
_directives = 0
_stock: dict[str, str | None] = {}
_offered: list[str] = []
_containers: dict[int, str | None] = {}
_spaced = False
"""Whether --container had its value as a word of its own."""
_warned: set[str] = set()


def start() -> int:
    global default
    try:
        default = registry.load(registry.default_name())
        inherited.update(slurm.environment(lib.environ))
        if selection.asks_for_list(registry, inherited):
            return _list()
        selection.runtime_from_environment(registry, inherited, 0)
    except PROBLEMS as problem:
        return report(problem)
    return errors.SUCCESS


def finish() -> None:
    registry.fini()


def preload(value: bytes) -> int:
    """The early pass has met --runtime."""
    name = slurm.decode(value)
    # Exiting would lose the user's edit; `commit` marks the entry instead.
    editing = registry.context == "scrontab"
    if name.lower() == "list" and not editing:
        return _list()
    try:
        registry.load(name)
    except PROBLEMS as problem:
        return errors.SUCCESS if editing else report(problem)
    return errors.SUCCESS


def preload_from_script(path: bytes) -> None:
    """Load the runtimes that `#SBATCH` lines name. sbatch's own reading reports any problem."""
    import re

    try:
        # Reading a pipe would take the script from sbatch.
        with open(path, "rb") as file:
            script = slurm.decode(file.read()) if file.seekable() else ""
        for name in re.findall(r"""(?m)^#SBATCH\b.*?\s--runtime[=\s]+["']?([\w/-]+)""", script):
            registry.load(name)
    except (OSError, *PROBLEMS):
        pass


def add_options() -> None:
    """A pass begins. In sbatch, a component's last pass is over the command line."""
    global _directives
    _directives = len(_ours) if registry.context == "sbatch" else 0
    try:
        environ = slurm.environment(lib.environ)
        selection.runtime_from_environment(registry, environ, lib.sb_components)
    except PROBLEMS:
        pass  # `commit` reports it, if that component exists.
    _offered.clear()
    for name in registry.arguments:
        if name == "container" or lib.sb_add_option(name.encode()):
            _offered.append(name)
        else:
            slurm.log("debug", f"runtime option --{name} is dropped: that name is taken")


def option(name: bytes, value: bytes | None, added: int, spaced: int) -> int:
    """A long option has been read. It is `added` unless Slurm's own table has it."""
    global _spaced
    word, given = slurm.decode(name), None if value is None else slurm.decode(value)
    if word == "container":
        _spaced |= bool(spaced)
    # Whose --container it is will be known in `commit`.
    taken = added or (word == "container" and registry.arguments.get(word))
    if taken or word == "runtime":
        _ours.append((word, given))
    else:
        _stock[word] = given
    return _TAKEN if taken else errors.SUCCESS


def end_pass(operand: bytes | None) -> None:
    global has_command
    has_command = operand not in (None, b":")


def reset() -> None:
    global _spaced
    _spaced = False
    _ours.clear()
    _stock.clear()


def commit(opt: int, position: int, index: int) -> int:
    """The command's component number `position`, het group `index`, is fully parsed."""
    try:
        if any(name == "runtime" and str(value).lower() == "list" for name, value in _ours):
            raise BadOption(f"--runtime=list is not available in {registry.context}")
        environ = slurm.environment(lib.environ)
        runtime = selection.named(registry, index, _ours, environ) or default
        if runtime.name not in registry.arguments.get("container", {}):
            _leave_container_to_slurm(opt)
        chosen = selection.choose(registry, default, index, _ours, environ, _directives)
        if runtime.name == NONE or not registry.is_slurms(runtime.name):
            selection.check_container(runtime, _stock)
    except PROBLEMS as problem:
        return report(problem)
    if runtime.name == NONE:
        # Before 26.11 Slurm would start a container that a variable or scrun names.
        lib.slurm_option_reset(ffi.cast("void *", opt), b"container")
    warnings = leniency.of_options(chosen, default, _ours, environ, _directives)
    # With these, Slurm itself has written the command.
    if _spaced and not _stock.keys() & {"container-id", "interactive"}:
        warnings.append(leniency.SPACED_CONTAINER)
    for warning in warnings:
        if warning not in _warned:
            _warned.add(warning)
            slurm.warn(warning)
    _containers[position] = _stock.get("container")
    _choices[position] = chosen
    stock_options.update(_stock)
    return errors.SUCCESS


def _leave_container_to_slurm(opt: int) -> None:
    global _directives
    _directives -= sum(name == "container" for name, _ in _ours[:_directives])
    if paths := [value or "" for name, value in _ours if name == "container"]:
        _ours[:] = [given for given in _ours if given[0] != "container"]
        _stock["container"] = paths[-1]
        lib.slurm_option_set(ffi.cast("void *", opt), b"container", slurm.encode(paths[-1]), False)


def first_container() -> str | None:
    """The bundle of salloc's first component."""
    return _containers.get(0) or inherited.get("SALLOC_CONTAINER")


def choice(position: int) -> Choice:
    """A component that was parsed before Python started has the default."""
    found = _choices.get(position) or Choice(registry, default, False, position)
    found.component.heterogeneous = lib.sb_components > 1 and registry.context != "scrontab"
    if found.component.heterogeneous:
        # Slurm exports to the command's own environment, which all components then share.
        found.exported = next((one.runtime.name for one in _choices.values() if one.named), None)
    return found


def print_help(left_pad: int, width: int) -> None:
    for runtime in registry.loaded.values():
        if own := [one for one in registry.arguments_of(runtime) if one.name in _offered]:
            _print(arguments.help_section(runtime.name, own, left_pad, width))


def print_usage(indent: int) -> None:
    _print(arguments.usage([name for name in _offered if name != "container"], indent))


def report(problem: Exception) -> int:
    for line in problem.args:
        calls.log("error", line)
    return errors.ERROR


def _list() -> int:
    names = "".join(f"\t{one.removeprefix(PREFIX)}\n" for one in registry.available())
    _print(f"Runtime plugin types are...\n{names}", 2)
    return _LISTED


def _print(output: str, descriptor: int = 1) -> None:
    try:
        posix.write(descriptor, slurm.encode(output))
    except BrokenPipeError:
        pass
