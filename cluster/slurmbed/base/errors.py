"""What slurmbed raises. Every message is written to be shown to a user as it is."""

import difflib
import subprocess
from collections.abc import Iterable, Sequence
from typing import Any


class SlurmbedError(Exception):
    """The base of every error that slurmbed raises on purpose."""


class SpecError(SlurmbedError, ValueError):
    """An argument, option or file cannot be used. Nothing was started or changed."""


class EngineError(SlurmbedError):
    """The engine is missing, refused a request, or could not build an image."""


class Unfinished(SlurmbedError):
    """A replay stopped before its end, so it tells nothing of the site."""


class BootError(SlurmbedError):
    """A cluster did not come up. `log` has the lines of Slurm's that tell why, if any do.

    If a daemon exited, `daemon` and `status` tell of it.
    """

    def __init__(
        self, message: str, log: str = "", daemon: str = "", status: int | None = None
    ) -> None:
        super().__init__(message)
        self.log, self.daemon, self.status = log, daemon, status


class PublishError(SlurmbedError):
    """A published file did not take effect."""


class WaitError(SlurmbedError):
    """What was awaited can no longer happen. For a job, `jobs` has its parts as last seen."""

    jobs: Sequence[Any] = ()


class WaitTimeout(WaitError, TimeoutError):
    """What was awaited did not happen in time. `seen` says what was there instead."""

    seen = ""


class CommandError(SlurmbedError, subprocess.CalledProcessError):
    """A command that had to succeed did not."""

    def __str__(self) -> str:
        return f"`{self.cmd}` exited with {self.returncode}{_tail(self.stderr or self.stdout)}"


class CommandTimeout(SlurmbedError, subprocess.TimeoutExpired, TimeoutError):
    """A command outlived its timeout and was ended."""

    detail = ""

    def __str__(self) -> str:
        output = _tail(self.stderr or self.stdout)
        return f"`{self.cmd}` did not finish in {self.timeout:g} s{self.detail}{output}"


def nearest(name: str, valid: Iterable[str], likeness: float = 0.6) -> str | None:
    """Return the valid name that is most like `name`, whatever its case."""
    spellings = {choice.lower(): choice for choice in valid}
    found = difflib.get_close_matches(name.lower(), spellings, 1, likeness)
    return spellings[found[0]] if found else None


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is not a valid `kind`, and what the user may have meant."""
    choices = list(valid)
    if near := nearest(name, choices):
        return f"unknown {kind} {name!r}; did you mean {near!r}?"
    listed = ", ".join(choices[:25]) + (", ..." if len(choices) > 25 else "")
    return f"unknown {kind} {name!r}; choose from {listed or 'none'}"


def _tail(output: str | bytes | None) -> str:
    if not output:
        return ""
    raw = output.encode(errors="replace") if isinstance(output, str) else output
    return ":\n" + raw[-2000:].decode(errors="replace").rstrip()
