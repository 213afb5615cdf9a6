"""The values in sacct's columns. Each function returns None for one that sacct did not know."""

import re
from datetime import UTC, datetime

from slurmbed.sites.replay.workload.reading import Unreadable, quoted

UNLIMITED = -1
_UNKNOWN = {"", "unknown", "none", "n/a", "(null)"}
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*")
_SPAN = re.compile(r"(?:(?:(\d{1,4})-)?(\d{1,5}):)?([0-5]?\d):([0-5]\d)(?:\.\d+)?")
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d+)?)([KMGTP]?)", re.IGNORECASE)
_UNITS: dict[str, int] = {unit: 1024**power for power, unit in enumerate(["", *"KMGTP"])}
_YEAR_2100 = 4_102_444_800
_TEN_YEARS = 3650 * 86400
# Backfill writes this on a job without a limit when it starts it.
_A_YEAR_OF_MINUTES = 365 * 24 * 60


def known(text: str) -> bool:
    return text.lower() not in _UNKNOWN


def moment(text: str, column: str) -> int | None:
    """Return seconds since the epoch. A time without a zone is in UTC."""
    if not known(text) or text == "0":
        return None
    try:
        if _MOMENT.fullmatch(text):
            time = datetime.fromisoformat(text)
            seconds = int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
        else:
            seconds = int(text)
    except ValueError:
        seconds = -1
    if not 0 <= seconds < _YEAR_2100:
        raise Unreadable(
            f"{column} is {quoted(text)}, which is neither a time such as 2026-01-31T08:00:00 nor "
            "seconds since the epoch. SLURM_TIME_FORMAT=%s makes sacct print those"
        )
    return seconds


def span(text: str, column: str) -> int | None:
    """Return the seconds of [[D-]HH:]MM:SS, or of a column whose name ends in Raw."""
    if not known(text):
        return None
    if column.endswith("Raw"):
        if not re.fullmatch(r"\d{1,10}", text):
            raise Unreadable(f"{column} is {quoted(text)}, which is not a whole number")
        total = int(text)
    elif match := _SPAN.fullmatch(text):
        days, hours, minutes, seconds = map(int, match.groups("0"))
        total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    else:
        raise Unreadable(f"{column} is {quoted(text)}, which is not of the form [D-]HH:MM:SS")
    if total > _TEN_YEARS:
        raise Unreadable(f"{column} is {quoted(text)}, which is more than ten years")
    return total


def limit(text: str, column: str) -> int | None:
    """Return minutes, or UNLIMITED."""
    if text.lower() in ("partition_limit", "invalid"):
        return None
    if text.lower() in ("unlimited", "infinite"):
        return UNLIMITED
    if not (length := span(text, column)):
        return None
    minutes = length if column.endswith("Raw") else -(-length // 60)
    return UNLIMITED if minutes == _A_YEAR_OF_MINUTES else minutes


def count(text: str, column: str) -> int | None:
    """sacct writes 1536 as 1.50K."""
    return round(_amount(text, column, "")) or None


def megabytes(text: str, column: str) -> int | None:
    return round(_amount(text, column, "M") / _UNITS["M"]) or None


def tres(text: str, column: str) -> dict[str, int]:
    """Return the amounts by name, with memory in megabytes."""
    amounts = {}
    for item in text.split(",") if known(text) else ():
        name, equals, value = item.strip().partition("=")
        if not equals or not re.fullmatch(r"[\w/:.@+-]+", name):
            raise Unreadable(f"{column} is {quoted(text)}, which is not like cpu=4,mem=8G,node=1")
        kind, slash, rest = name.partition("/")
        name = kind.lower() + slash + rest
        if name in ("cpu", "mem", "node") or name.startswith(("gres/", "license/")):
            read = megabytes if name == "mem" else count
            if amount := read(value, f"{name} in {column}"):
                amounts[name] = amount
    return amounts


def _amount(text: str, column: str, unit: str) -> float:
    if not known(text):
        return 0
    if not (match := _AMOUNT.fullmatch(text)):
        raise Unreadable(f"{column} is {quoted(text)}, which is not a number such as 12 or 1.50G")
    return float(match[1]) * _UNITS[match[2].upper() or unit]
