"""A client's option parsing: collects what getopt_long finds, one component at a time."""

from __future__ import annotations

import posix

from _slurmbed_ffi import lib

from slurmbed_runtime import arguments, errors, selection
from slurmbed_runtime.bridge import slurm
from slurmbed_runtime.bridge.slurm import calls, registry
from slurmbed_runtime.registry import PREFIX, InitFailed, NotFound
from slurmbed_runtime.selection import BadOption, Choice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from slurmbed_runtime.plugin import Runtime

PROBLEMS = (BadOption, NotFound, InitFailed)
_LISTED = 1

default: Runtime
stock_options: dict[str, str | None] = {}
"""Slurm's own long options, over all components."""
has_command = False
submitted = False
"""Whether the command has asked for a job of its own."""

_choices: dict[int, Choice] = {}
_ours: list[tuple[str, str | None]] = []
_directives = 0
_stock: dict[str, str | None] = {}
_offered: list[str] = []


def start() -> int:
    global default
    try:
        default = registry.load(registry.default_name())
        environ = slurm.environment(lib.environ)
        if selection.asks_for_list(registry, environ):
            return _list()
        selection.runtime_from_environment(registry, environ, 0)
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
        if lib.sb_add_option(name.encode()):
            _offered.append(name)
        else:
            slurm.log("debug", f"runtime option --{name} is dropped: that name is taken")


def option(name: bytes, value: bytes | None, ours: int) -> None:
    given = None if value is None else slurm.decode(value)
    if ours:
        _ours.append((name.decode(), given))
    else:
        _stock[slurm.decode(name)] = given


def end_pass(operand: bytes | None) -> None:
    global has_command
    has_command = operand not in (None, b":")


def reset() -> None:
    _ours.clear()
    _stock.clear()


def commit(position: int, index: int) -> int:
    """The command's component number `position`, het group `index`, is fully parsed."""
    try:
        if any(name == "runtime" and str(value).lower() == "list" for name, value in _ours):
            raise BadOption(f"--runtime=list is not available in {registry.context}")
        environ = slurm.environment(lib.environ)
        chosen = selection.choose(registry, default, index, _ours, environ, _directives)
        selection.check_container(chosen.runtime, _stock)
    except PROBLEMS as problem:
        return report(problem)
    _choices[position] = chosen
    stock_options.update(_stock)
    return errors.SUCCESS


def choice(position: int) -> Choice:
    """A component that was parsed before Python started has the default."""
    found = _choices.get(position) or Choice(registry, default, False, position)
    found.component.heterogeneous = lib.sb_components > 1 and registry.context != "scrontab"
    return found


def print_help(left_pad: int, width: int) -> None:
    for runtime in registry.loaded.values():
        if own := [one for one in registry.arguments_of(runtime) if one.name in _offered]:
            _print(arguments.help_section(runtime.name, own, left_pad, width))


def print_usage(indent: int) -> None:
    _print(arguments.usage(_offered, indent))


def report(problem: Exception) -> int:
    for line in problem.args:
        calls.log("error", line)
    return errors.ERROR


def _list() -> int:
    names = "".join(f"\t{one.removeprefix(PREFIX)}\n" for one in registry.available())
    _print(f"Runtime plugin types are...\n{names}")
    return _LISTED


def _print(output: str) -> None:
    try:
        posix.write(1, slurm.encode(output))
    except BrokenPipeError:
        pass
