"""The conditions of `--fail-if`, such as `partition.gpu.wait.p95 > 2h`."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from slurmbed.base.errors import SpecError, unknown
from slurmbed.base.text import cut
from slurmbed.report.units import read_duration
from slurmbed.sites.replay.figures import COUNTS, GROUPINGS, NAMES, SIZES

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_CONDITION = re.compile(r"([^<>=]+)(>=|<=|>|<)([^<>=]+)")
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_LONGEST = 300


@dataclass(frozen=True)
class Gate:
    """It fails if its condition holds. `by` and `group` are empty for all jobs.

    A `relative` limit is a share: of the old figure for a `change`, or else of the group's jobs.
    """

    text: str
    change: bool
    by: str
    group: str
    figure: str
    compare: Callable[[float, float], bool]
    limit: float
    relative: bool


def parse_gate(text: str, *, against: bool) -> Gate:
    """`against` says whether there will be an old side."""
    try:
        return _parse(text.strip(), against)
    except SpecError as cause:
        raise SpecError(f"cannot fail if {cut(text, _LONGEST)!r}: {cause}") from None


def _parse(text: str, against: bool) -> Gate:
    if len(text) > _LONGEST or not (match := _CONDITION.fullmatch(text)):
        raise SpecError(
            "a condition is a figure, one of > >= < <=, and a value, such as 'wait.p95 > 2h'. "
            "In a shell it needs its quotes"
        )
    path = match[1].strip().split(".")
    if change := path[0].lower() == "change":
        path = path[1:]
        if not against:
            raise SpecError("a change needs an old side to compare with (--against)")
    by, group, figure = _subject(path)
    limit, relative = _limit(match[3].replace(" ", "").lower(), figure, change)
    return Gate(text, change, by, group, figure, _COMPARISONS[match[2]], limit, relative)


def _subject(path: list[str]) -> tuple[str, str, str]:
    words = [word.lower().replace("utilization", "utilisation") for word in path]
    length = 2 if ".".join(words[-2:]) in NAMES else 1
    figure = ".".join(words[-length:])
    if figure not in NAMES:
        raise SpecError(f"it does not end in a figure; choose from {', '.join(NAMES)}")
    if len(path) <= length:
        return "", "", figure
    by, group = words[0], ".".join(path[1:-length])
    if by not in GROUPINGS:
        raise SpecError(unknown("kind of group", path[0], GROUPINGS))
    if not group:
        raise SpecError(f"it names no {by}; write {by}.NAME.{figure}")
    if by == "size" and group not in SIZES:
        raise SpecError(f"the sizes, in CPUs, are {', '.join(SIZES)}")
    return by, group.lower() if by in ("qos", "account") else group, figure


def _limit(text: str, figure: str, change: bool) -> tuple[float, bool]:
    sign = -1 if text.startswith("-") else 1
    if sign < 0 and not change:
        raise SpecError("only a change can be negative")
    text = text[1:] if text.startswith(("+", "-")) else text
    # A wait's change is a share of the old wait, and a count is a share of the jobs.
    may_be_relative = change != (figure in COUNTS)
    if re.fullmatch(f"{_NUMBER}%", text):
        share = sign * float(text[:-1]) / 100
        if figure == "utilisation":
            return share, False
        if may_be_relative:
            return share, True
    if figure.startswith("wait"):
        # A number without a unit could be meant as minutes, as in Slurm's time limits.
        if re.fullmatch(r"0|\d.*[smhd]", text) and (seconds := read_duration(text)) is not None:
            return sign * seconds, False
        wanted = "a time in s, m, h or d, such as 90s or 1h30m"
        wanted += ", or a percentage" if change else ""
    elif figure == "utilisation":
        wanted = "a percentage, such as 70%"
    elif re.fullmatch(_NUMBER, text):
        return sign * float(text), False
    else:
        wanted = "a number or a percentage" if may_be_relative else "a number"
    raise SpecError(f"{'a change of ' if change else ''}{figure} is compared with {wanted}")
