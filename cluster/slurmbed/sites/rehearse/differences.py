"""How two configurations differ: in what they say, and in what becomes of requests."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from slurmbed.base.text import cut, plain
from slurmbed.report.finding import place

_MOST_LINES, _MOST_ROWS = 30, 4

Outcome = Literal["accepted", "held", "refused"]


@dataclass(frozen=True)
class Difference:
    """One thing that the two sides have otherwise. A side that lacks it has None.

    `file` and `line` say where the new side sets it, if it does.
    """

    kind: Literal["setting", "node", "partition", "qos", "association", "user", "script", "file"]
    name: str
    key: str
    old: str | None
    new: str | None
    file: str | None = None
    line: int | None = None
    diff: str = ""

    @property
    def subject(self) -> str:
        kind = {"qos": "QOS", "setting": ""}.get(self.kind, self.kind)
        return " ".join(filter(None, (kind, cut(self.name, 100), self.key)))

    def __str__(self) -> str:
        if not self.key and self.kind != "setting":
            what = "added" if self.old is None else "removed" if self.new is None else "changed"
            if self.kind in ("script", "file") and not self.diff:
                what += f" ({' -> '.join(filter(None, (self.old, self.new)))})"
            return f"{self.subject}: {what}"
        return f"{self.subject}: {_arrow(self.old, self.new)}"


@dataclass(frozen=True)
class Fate:
    """`reason` is why a job is held, `message` what its user is told, and `job` its fields."""

    outcome: Outcome
    reason: str = ""
    message: str = ""
    job: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        why = self.message if self.outcome == "refused" else self.reason
        return f"{self.outcome} ({why})" if why else self.outcome


@dataclass(frozen=True)
class Behaviour:
    """A request with two fates. `rewritten` names the job's fields that differ between them.

    Requests with the same `summary` belong together.
    """

    summary: str
    user: str
    request: str
    old: Fate
    new: Fate
    rewritten: tuple[str, ...] = ()

    @property
    def detail(self) -> str:
        old, new = self.old, self.new
        parts = [f"{key} {_arrow(old.job.get(key), new.job.get(key))}" for key in self.rewritten]
        if old.message != new.message and "refused" not in (old.outcome, new.outcome):
            parts.append(f"message {_arrow(old.message, new.message)}")
        return ", ".join(parts)

    def __str__(self) -> str:
        return f"{self.user}$ {self.request}" + (f"  [{self.detail}]" if self.detail else "")


def grouped(rows: Iterable[Behaviour]) -> dict[str, list[Behaviour]]:
    groups: dict[str, list[Behaviour]] = {}
    for row in rows:
        groups.setdefault(row.summary, []).append(row)
    return groups


def describe_changes(changes: Iterable[Difference]) -> Iterator[str]:
    for change in changes:
        where = f"  ({place(change.file, change.line)})" if change.file and change.line else ""
        diff = change.diff.split("\n")[2:]
        more = [f"... {len(diff) - _MOST_LINES} more lines"] if diff[_MOST_LINES:] else []
        yield "\n".join(map(plain, [f"{change}{where}", *diff[:_MOST_LINES], *more]))


def describe_behaviour(rows: Iterable[Behaviour]) -> Iterator[str]:
    """Yield each group with its first requests, and the partitions of the others."""
    for summary, group in grouped(rows).items():
        lines = [f"{summary}:", *map(str, group[:_MOST_ROWS])]
        if rest := group[_MOST_ROWS:]:
            named = re.findall(r"--partition=(\S*[^\s;])", " ".join(row.request for row in rest))
            where = f", as in {cut(', '.join(dict.fromkeys(named)), 200)}" if named else ""
            lines.append(f"and {len(rest)} more{where}")
        yield "\n".join(map(plain, lines))


def _arrow(old: str | None, new: str | None) -> str:
    return f"{cut(old or '(unset)', 200)} -> {cut(new or '(unset)', 200)}"
