"""Slurm's `Key=value` syntax, read so that every setting keeps its file and line.

Nothing is judged here. Text that is no setting is kept as it is, for Slurm to refuse.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

BOM = "\ufeff"
SPACE = " \t\r\n\v\f"

_CODE = re.compile(r"(?:[^#\\]+|\\.?)*+", re.DOTALL)
_WORD = re.compile(r'([\w.]++)\s*+[-*+/]?=\s*+(?:"([^"]*+)"(?=\s|$)|(\S+))|\S+', re.ASCII)


@dataclass(frozen=True, eq=False)
class Pair:
    """One setting: `raw` is how it was written. Text that is no setting has an empty key."""

    key: str
    value: str
    raw: str
    file: str
    line: int | None

    @property
    def name(self) -> str:
        """The key in lower case, as Slurm matches keys in any case."""
        return self.key.lower()

    @property
    def items(self) -> list[str]:
        return [item.strip() for item in self.value.split(",") if item.strip()]

    def has_plugin(self, name: str) -> bool:
        """Say whether the value lists a plugin, with or without its type."""
        return any(item.rpartition("/")[2] == name for item in self.items)

    def with_value(self, value: str) -> "Pair":
        text = value.replace("\\", "\\\\").replace("#", "\\#")
        quoted = f'"{text}"' if not text or re.search(r"\s", text) else text
        return replace(self, value=value, raw=f"{self.key}={quoted}")

    def with_text(self, raw: str, value: str = "") -> "Pair":
        return replace(self, value=value, raw=raw)


Line = tuple[Pair, ...]


@dataclass(frozen=True)
class Statement:
    """A line without its comment, joined with its continuations."""

    text: str
    line: int
    # Where in `text` each continuation starts.
    breaks: tuple[int, ...]


def statements(text: str) -> Iterator[Statement]:
    parts: list[str] = []
    for number, physical in enumerate([*text.split("\n"), ""], 1):
        if not parts and not physical.strip(SPACE):
            continue
        code = match[0] if (match := _CODE.match(physical)) else ""
        bare = code.rstrip(SPACE)
        continued = (len(bare) - len(bare.rstrip("\\"))) % 2 == 1
        if continued:
            parts.append(bare[:-1])
            continue
        if (joined := "".join([*parts, bare])).strip(SPACE):
            yield Statement(joined, number - len(parts), tuple(accumulate(map(len, parts))))
        parts = []


def pairs(statement: Statement, file: str) -> Line:
    found = []
    for match in _WORD.finditer(statement.text):
        value = match[2] or match[3] or ""
        if "\\" in value:
            value = re.sub(r"\\(.?)", r"\1", value)
        line = statement.line + bisect(statement.breaks, match.start())
        found.append(Pair(match[1] or "", value, match[0], file, line))
    return tuple(found)


def added(key: str, value: str, file: str = "slurm.conf") -> Line:
    """Return a line that the site did not write."""
    return (Pair(key, "", "", file, None).with_value(value),)


def find(line: Iterable[Pair], *names: str) -> Pair | None:
    """Return the last pair with one of these lower-case keys, which is the one that counts."""
    return next((pair for pair in reversed(list(line)) if pair.name in names), None)


def render(lines: Iterable[Line]) -> bytes:
    """Write one line for each, so that a line number in a message from Slurm is an index."""
    text = "".join(" ".join(pair.raw for pair in line) + "\n" for line in lines)
    return text.encode(errors="surrogateescape")
