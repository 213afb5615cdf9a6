"""How two configurations differ: in what they say, and in what becomes of requests."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from slurmbed.base.text import cut

Outcome = Literal["accepted", "held", "refused"]
# From the best to the worst.
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


@dataclass(frozen=True)
class Difference:
    """One thing in which the two sides differ. A side that lacks it has None.

    `file` and `line` say where the new side sets it, if it does. A `cosmetic` one is only in how
    two releases print the same thing.
    """

    kind: Literal["setting", "node", "partition", "qos", "association", "user", "script", "file"]
    name: str
    key: str
    old: str | None
    new: str | None
    file: str | None = None
    line: int | None = None
    diff: str = ""
    cosmetic: bool = False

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

    @property
    def why(self) -> str:
        """The message of a refusal, or else the reason."""
        return self.message if self.outcome == "refused" else self.reason

    def __str__(self) -> str:
        return f"{self.outcome} ({self.why})" if self.why else self.outcome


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


def _arrow(old: str | None, new: str | None) -> str:
    return f"{cut(old or '(unset)', 200)} -> {cut(new or '(unset)', 200)}"
