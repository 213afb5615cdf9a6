"""The rules: pure functions from a script's text and runs to what is wrong with it."""

from typing import NamedTuple

from slurmbed.report.finding import Severity


class Remark(NamedTuple):
    """A finding before duplicates are merged. `lua` is its one version, or None for all."""

    severity: Severity
    rule: str
    line: int | None
    message: str
    lua: str | None = None
