"""The values in sacct's columns. Each function returns None for one that sacct did not know."""

import re
from functools import lru_cache

from slurmbed.sites.workload.reading import Unreadable, quoted
from slurmbed.slurm_text import times
from slurmbed.slurm_text.tres import amount, items

UNLIMITED = -1
_UNKNOWN = {"", "unknown", "none", "n/a", "(null)"}
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*")
# Later than any --begin, and earlier than today in milliseconds.
_YEAR_5000 = 95_617_584_000
TEN_YEARS = 3650 * 86400
# Backfill writes this on a job without a limit when it starts it.
_A_YEAR_OF_MINUTES = 365 * 24 * 60


def known(text: str) -> bool:
    return text.lower() not in _UNKNOWN


def moment(text: str, column: str) -> int | None:
    """Return seconds since the epoch. A time without a zone is in UTC."""
    try:
        if text.isdecimal():
            seconds = int(text)
        elif _MOMENT.fullmatch(text):
            seconds = times.timestamp(text)
        else:
            seconds = -1 if known(text) else 0
    except ValueError:
        seconds = -1
    if not 0 <= seconds < _YEAR_5000:
        raise Unreadable(
            f"{column} is {quoted(text)}, which is neither a time such as 2026-01-31T08:00:00 nor "
            "seconds since the epoch. SLURM_TIME_FORMAT=%s makes sacct print those"
        )
    return seconds or None


@lru_cache(maxsize=1 << 17)
def span(text: str, column: str) -> int | None:
    """Return the seconds of [[D-]HH:]MM:SS, or of a column whose name ends in Raw."""
    if not known(text) or text.upper() == "INVALID":
        return None
    if column.endswith("Raw"):
        if not re.fullmatch(r"-?\d{1,20}", text):
            raise Unreadable(f"{column} is {quoted(text)}, which is not a whole number")
        return None if text.startswith("-") else int(text)
    if (length := times.seconds(text)) is None:
        raise Unreadable(f"{column} is {quoted(text)}, which is not of the form [D-]HH:MM:SS")
    return length


def limit(text: str, column: str) -> int | None:
    """Return minutes, or UNLIMITED."""
    if text.lower() == "partition_limit":
        return None
    if text.lower() in ("unlimited", "infinite"):
        return UNLIMITED
    if not (length := span(text, column)):
        return None
    minutes = length if column.endswith("Raw") else -(-length // 60)
    return UNLIMITED if minutes == _A_YEAR_OF_MINUTES or minutes * 60 > TEN_YEARS else minutes


@lru_cache(maxsize=4096)
def time_option(text: str, column: str) -> str:
    """Return a limit as --time takes it, or nothing."""
    minutes = limit(text, column)
    return "UNLIMITED" if minutes == UNLIMITED else str(minutes or "")


def chosen_wckey(text: str) -> str:
    """Return a job's WCKey, unless Slurm marks it as the user's default."""
    return "" if text.startswith("*") else text


def count(text: str, column: str, resource: str = "") -> int | None:
    if not known(text):
        return None
    if (number := amount(resource, text)) is None:
        raise Unreadable(f"{column} is {quoted(text)}, which is not a number such as 12 or 1.50G")
    return number or None


def megabytes(text: str, column: str) -> int | None:
    return count(text, column, "mem")


def tres(text: str, column: str) -> dict[str, int]:
    """Return the amounts by name, with memory in megabytes."""
    amounts = {}
    for name, value in items(text) if known(text) else ():
        if not value or not re.fullmatch(r"[^\s\0]+", name):
            raise Unreadable(f"{column} is {quoted(text)}, which is not like cpu=4,mem=8G,node=1")
        is_used = name in ("cpu", "mem", "node") or name.startswith(("gres/", "license/"))
        if is_used and (number := count(value, f"{name} in {column}", name)):
            amounts[name] = number
    return amounts
