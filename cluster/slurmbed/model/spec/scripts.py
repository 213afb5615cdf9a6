"""What editors and Windows do to a file that keeps Linux, Lua or Slurm from using it."""

import codecs
import re
from collections.abc import Mapping

from slurmbed.model.spec.model import Spec

_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_READ_AS_TEXT = (".lua", ".py", ".sh", ".conf")


def contents(spec: Spec) -> dict[str, bytes]:
    """Return every file that a spec holds, by name."""
    script = {} if spec.runtime is None else {"runtime.lua": spec.runtime}
    return {**script, **{f"{name}.py": each for name, each in spec.plugins.items()}, **spec.files}


def warnings(files: Mapping[str, bytes]) -> list[str]:
    """No file is refused for this, as a test may want to see what a broken one does."""
    return [
        f"warning: {name} {flaw}" for name, data in files.items() if (flaw := _flaw(name, data))
    ]


def _flaw(name: str, content: bytes) -> str | None:
    start = content[:4096]
    text = start.removeprefix(codecs.BOM_UTF8)
    # Lua skips a #! line, and takes any line ends.
    is_program = text.lstrip().startswith(b"#!") and not name.endswith(".lua")
    wide = start.startswith(_UTF16) or b"\0" in start[:2]
    if wide and (name.endswith(_READ_AS_TEXT) or b"#!" in start[:8].replace(b"\0", b"")):
        return "cannot be read: it is UTF-16 or binary. Save it as UTF-8."
    if text != start and (is_program or name.endswith((".lua", ".conf"))):
        harm = ", which Lua 5.1 cannot read" if name.endswith(".lua") else ", and will not work"
        return f"starts with a byte order mark{harm}. Save it as UTF-8 without one."
    if is_program and not text.startswith(b"#!"):
        return "cannot be run: it does not start with #!. Make that its very first bytes."
    if is_program and b"\r" in (first := text.partition(b"\n")[0]):
        return "cannot be run: its #! line ends in a carriage return. Save it with LF line ends."
    if is_program and re.search(rb"sh\b", first) and b"\r\n" in content:
        return "has lines that end in a carriage return, which a shell keeps. Save it with LF ends."
    return None
