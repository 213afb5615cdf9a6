"""Counts and lengths of time, as a person reads and writes them."""

import re

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"


def counted(number: int, noun: str) -> str:
    """Return such as `1 job` or `1,200 jobs`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float, *, precise: bool = False) -> str:
    """Return the two largest units, such as `2h05m`. If `precise`, also `1.5 s` or `20.0 ms`."""
    if precise and seconds < 1:
        return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"
    if (whole := round(seconds)) < 60:
        return f"{seconds:.1f} s" if precise else f"{whole}s"
    if whole < 3600:
        return f"{whole // 60}m{whole % 60:02}s"
    if (minutes := round(whole / 60)) < 1440:
        return f"{minutes // 60}h{minutes % 60:02}m"
    hours = round(whole / 3600)
    return f"{hours // 24}d{hours % 24:02}h"


def read_duration(text: str) -> float | None:
    """Return the seconds in such as `1h30m`, `-0.5d` or `600`, or None for any other text."""
    if not re.fullmatch(f"[+-]?(?:{_NUMBER}|(?:{_NUMBER}[smhd])+)", text):
        return None
    parts = re.findall(f"({_NUMBER})([smhd]?)", text)
    seconds: float = sum(float(number) * _SECONDS[unit or "s"] for number, unit in parts)
    return -seconds if text.startswith("-") else seconds
