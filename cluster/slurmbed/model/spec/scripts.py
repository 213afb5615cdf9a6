"""What editors and Windows do to a file that keeps Linux, Lua or Slurm from using it."""

import re
from collections.abc import Mapping

from slurmbed.base.text import flaw
from slurmbed.model.spec.model import Spec


def contents(spec: Spec) -> dict[str, bytes]:
    """Return every file that a spec holds, by name."""
    script = {} if spec.runtime is None else {"runtime.lua": spec.runtime}
    return {**script, **{f"{name}.py": text for name, text in spec.plugins.items()}, **spec.files}


def warnings(files: Mapping[str, bytes]) -> list[str]:
    """No file is refused for this, as a test may want to see what a broken one does."""
    problems = {name: _problem(name, content) for name, content in files.items()}
    return [f"warning: {name} {problem}" for name, problem in problems.items() if problem]


def _problem(name: str, content: bytes) -> str | None:
    text = content[:4096]
    # Lua skips a #! line, and takes any line ends.
    is_program = bool(re.match(rb"[\s\0\x80-\xff]*#\0?!", text)) and not name.endswith(".lua")
    # Python skips a byte order mark.
    is_wide_script = name.endswith((".py", ".sh")) and b"\0" in text
    if (is_program or is_wide_script or name.endswith((".lua", ".conf"))) and flaw(text):
        harm = "which Lua 5.1 cannot read" if name.endswith(".lua") else "and will not work"
        return f"{flaw(text)}, {harm}. Save it as plain UTF-8."
    if is_program and not text.startswith(b"#!"):
        return "cannot be run: it does not start with #!. Make that its very first bytes."
    if is_program and b"\r" in (first := text.partition(b"\n")[0]):
        return "cannot be run: its #! line ends in a carriage return. Save it with LF line ends."
    if is_program and re.search(rb"sh\b", first) and b"\r\n" in content:
        return "has lines that end in a carriage return, which a shell keeps. Save it with LF ends."
    return None
