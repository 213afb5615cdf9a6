"""Trackable resources, in lists such as `cpu=4,mem=2G,gres/gpu=1`."""

import re

_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d+)?)([KMGTP]?)", re.IGNORECASE)
_UNITS: dict[str, int] = {unit: 1024**power for power, unit in enumerate(["", *"KMGTP"])}


def items(text: str) -> list[tuple[str, str]]:
    """Return each name, with its kind in lower case, and the text of its amount."""
    found = []
    for item in filter(None, text.split(",")):
        name, _, value = item.strip().partition("=")
        kind, slash, rest = name.partition("/")
        found.append((kind.lower() + slash + rest, value))
    return found


def amount(name: str, text: str) -> int | None:
    """Read a count, in which 1.50K is 1536, or megabytes of `mem`. Return None for no number."""
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    unit = "M" if name == "mem" else ""
    return round(float(match[1]) * _UNITS[match[2].upper() or unit] / _UNITS[unit])


def amounts(text: str) -> dict[str, int]:
    """Return the amounts by name, without those that are no number."""
    read = ((name, amount(name, value)) for name, value in items(text))
    return {name: number for name, number in read if number is not None}
