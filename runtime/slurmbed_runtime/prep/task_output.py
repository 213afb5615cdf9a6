"""The lines by which a TaskProlog changes its task: `export`, `unset` and `print`."""

import os
from collections.abc import Mapping


def apply(output: bytes, env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment that Slurm will make of `env` when it reads `output`."""
    result = dict(env)
    for line in output.split(b"\n"):
        verb, space, rest = line.partition(b" ")
        name, equals, value = rest.partition(b"=")
        if verb == b"export" and equals and name.strip():
            result[os.fsdecode(name.strip())] = os.fsdecode(value)
        elif verb == b"unset" and space:
            result.pop(os.fsdecode(rest.strip()), None)
    return result


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> bytes:
    """Return the lines that turn one environment into the other."""
    lines = [f"unset {name}" for name in before if name not in after]
    for name, value in after.items():
        if before.get(name) == value:
            continue
        if not isinstance(name, str) or not name or any(c in "=\0" or c.isspace() for c in name):
            raise ValueError(f"task.env: {name!r} is not the name of a variable")
        if not isinstance(value, str):
            raise TypeError(f"task.env[{name!r}] must be a str, not {value!r}")
        if "\n" in value or "\0" in value:
            raise ValueError(f"task.env[{name!r}]: a task prolog cannot export a newline or a NUL")
        lines.append(f"export {name}={value}")
    return os.fsencode("".join(f"{line}\n" for line in lines))


def printed(text: bytes) -> bytes:
    """Return the lines that put `text` in the task's output. Slurm cannot print a blank one."""
    lines = text.replace(b"\0", b"").split(b"\n")
    return b"".join(b"print " + line + b"\n" for line in lines if line.strip())
