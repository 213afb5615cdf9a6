"""Lengths and points of time, as Slurm prints them."""

import re
from datetime import UTC, datetime

_LENGTH = re.compile(r"(?:(?:(\d{1,7})-)?(\d{1,5}):)?([0-5]?\d):([0-5]\d)(?:\.\d+)?")


def seconds(text: str) -> int | None:
    """Read `[[D-]HH:]MM:SS`. Return None for anything else, such as `UNLIMITED`."""
    if not (match := _LENGTH.fullmatch(text)):
        return None
    days, hours, whole_minutes, rest = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + whole_minutes) * 60 + rest


def minutes(text: str) -> int | None:
    """As `seconds`, rounded up as Slurm rounds a time limit."""
    return None if (length := seconds(text)) is None else -(-length // 60)


def timestamp(text: str) -> int:
    """Return an ISO time's seconds since the epoch. Without a zone it is in UTC."""
    time = datetime.fromisoformat(text)
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())


def option_minutes(text: str) -> int:
    """Read a limit as --time takes it: `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`."""
    days, dash, clock = text.rpartition("-")
    parts = clock.split(":")
    units = (3600, 60, 1) if dash or len(parts) > 2 else (60, 1)
    length = sum(int(part) * unit for part, unit in zip(parts, units, strict=False))
    return int(days or 0) * 1440 - (-length // 60)
