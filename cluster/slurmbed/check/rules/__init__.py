"""The rules: pure functions from a script's tokens and runs to what is wrong with it."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from slurmbed.check.results import Severity


class Remark(NamedTuple):
    """A finding in the making. `lua` is the one version it was seen on, or None for all."""

    severity: Severity
    rule: str
    line: int | None
    message: str
    lua: str | None = None


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.7) -> str | None:
    choices = {each.lower(): each for each in valid}
    near = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=cutoff)
    return choices[near[0]] if near else None
