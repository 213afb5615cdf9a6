"""A runtime's own command-line options."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Value = str | int | float | bool | None

_TRUTH = {"1": True, "yes": True, "true": True, "0": False, "no": False, "false": False}


class Argument:
    """An option `--name[=value]` of srun, sbatch, salloc and scrontab.

    `srun_env`, `sbatch_env`, `salloc_env` and `scrun_env` name the variable that each command
    reads. `slurm_env` names the one that carries the value to the job's script and tasks.
    `field` is the value's key in a REST request, `name` by default. `type` is str, int, float or
    bool. `on_arg` returns whether it accepts a value; `on_arg_early_pass` sees each value first,
    and its refusal is only logged.
    """

    def __init__(
        self,
        name: str,
        *,
        help: str = "",
        help_value: str = "value",
        type: type[str | int | float | bool] = str,
        field: str | None = None,
        slurm_env: str | None = None,
        srun_env: str | None = None,
        sbatch_env: str | None = None,
        salloc_env: str | None = None,
        scrun_env: str | None = None,
        on_arg: Callable[[ArgumentValue], bool] | None = None,
        on_arg_early_pass: Callable[[ArgumentValue], bool] | None = None,
    ) -> None:
        if not name.isascii() or not name.replace("-", "_").isidentifier() or name[0] == "-":
            raise ValueError(f"{name!r} is not an option name, such as 'scratch-size'")
        if type not in (str, int, float, bool):
            raise ValueError(f"the type of --{name} must be str, int, float or bool")
        self.name = name
        self.help = help
        self.help_value = help_value
        self.type = type
        self.field = field or name
        self.slurm_env = slurm_env
        self.srun_env = srun_env
        self.sbatch_env = sbatch_env
        self.salloc_env = salloc_env
        self.scrun_env = scrun_env
        self.on_arg = on_arg
        self.on_arg_early_pass = on_arg_early_pass


class ArgumentValue:
    """One value of an argument, as its callbacks get it."""

    def __init__(
        self, argument: Argument, value: Value, source: str, component: int | None
    ) -> None:
        self.argument = argument
        self.value = value
        """Of the argument's type. A bare `--name` is True for a bool, and otherwise None."""
        self.source = source
        """`cli`, `env` or `data`."""
        self.component = component
        """The het component's index; None on the early pass."""


def convert(argument: Argument, given: object) -> Value:
    """Text, or a JSON value, as the argument's type. Raises ValueError if it is not one."""
    if given is None:
        return True if argument.type is bool else None
    if not isinstance(given, (str, int, float)) or "\0" in to_text(given):
        raise ValueError(given)
    text = to_text(given)
    if argument.type is not bool:
        return argument.type(text)
    if text.lower() not in _TRUTH:
        raise ValueError(given)
    return _TRUTH[text.lower()]


def to_text(value: Value) -> str:
    """A value as an environment variable holds it."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def help_section(runtime: str, arguments: list[Argument], left_pad: int, width: int) -> str:
    """One runtime's part of --help, with the descriptions starting in column `width`."""
    from textwrap import wrap

    lines = ["", f"Options provided by {runtime}:"]
    for argument in arguments:
        head = f"{' ' * left_pad}--{argument.name}={argument.help_value}"
        text = wrap(argument.help, 80 - width)
        lines.append(head.ljust(width) + text.pop(0) if text and len(head) < width else head)
        lines += [" " * width + line for line in text]
    return "\n".join(lines) + "\n"


def usage(names: list[str], indent: int) -> str:
    """The options' part of --usage."""
    from textwrap import wrap

    words = " ".join(f"[--{name}=value]" for name in names)
    lines = wrap(words, 80 - indent, break_on_hyphens=False, break_long_words=False)
    return "".join(f"{' ' * indent}{line}\n" for line in lines)
