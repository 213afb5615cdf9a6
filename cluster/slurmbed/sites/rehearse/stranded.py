"""The jobs that a change would strand, as a report has them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from slurmbed.base.text import cut
from slurmbed.report.model import Item, Section
from slurmbed.report.units import counted

JobState = Literal["running", "pending", "past"]
STATES: tuple[JobState, ...] = ("running", "pending", "past")

# The text shows so many users, and so many requests of each.
_MOST_USERS, _MOST_ROWS = 10, 3
_HEADS = ("Jobs", "State", "Request", "With the change", "Cause")


@dataclass(frozen=True)
class StrandedJobs:
    """A user's jobs with one request, and what the change does to them. A `past` job would meet
    that `fate` if it was submitted again. `causes` are the subjects of the findings behind it.

    It is not `sure` if it depends on something that Slurm's record does not tell.
    """

    user: str
    state: JobState
    jobs: tuple[str, ...]
    request: str
    fate: str
    causes: tuple[str, ...] = ()
    sure: bool = True


@dataclass(frozen=True)
class JobCounts:
    """What became of a capture's rows. Each job counts in one of the fields from `untouched` on.

    The change cannot touch the `untouched`, so they were not sent. The `unharmed` run on both
    sides, and those `not_running` do not on the old one. `requests` were sent to each side.
    """

    queue: int
    history: int
    requests: int = 0
    left_out: Mapping[str, int] = field(default_factory=dict)
    untouched: int = 0
    unharmed: int = 0
    stranded: int = 0
    not_running: int = 0
    not_known: int = 0

    def __str__(self) -> str:
        parts = {
            "would be stranded": self.stranded,
            "still run": self.unharmed,
            "meet nothing that changes": self.untouched,
            "do not run on the old side either": self.not_running,
            "could not be tried": self.not_known,
        }
        fates = ", ".join(f"{count:,} {what}" for what, count in parts.items() if count)
        rows = ", ".join(f"{why} ({count:,})" for why, count in self.left_out.items())
        head = f"The capture has {counted(self.queue, 'job')} in its queue and {self.history:,}"
        sent = f"{counted(self.requests, 'request')} stood for them"
        text = f"{head} in its history" + (f": {fates}. {sent}." if fates else ".")
        return text + (f" Rows left out: {rows}." if rows else "")


def in_order(rows: Iterable[StrandedJobs]) -> tuple[StrandedJobs, ...]:
    """Return them by user, those with jobs in the queue first."""
    rows = sorted(rows, key=lambda row: (STATES.index(row.state), -len(row.jobs), row.jobs))
    first: dict[str, int] = {}
    for row in rows:
        first.setdefault(row.user, STATES.index(row.state))
    return tuple(sorted(rows, key=lambda row: (first[row.user], row.user)))


def total(rows: Sequence[StrandedJobs]) -> str:
    """Return such as `2 pending jobs and 7 past jobs of 3 users`."""
    counts = Counter[str]()
    for row in rows:
        counts[row.state] += len(row.jobs)
    jobs = " and ".join(counted(counts[state], f"{state} job") for state in STATES if counts[state])
    users = sorted({row.user for row in rows})
    return f"{jobs} of {users[0] if len(users) == 1 else counted(len(users), 'user')}"


def section(rows: Sequence[StrandedJobs], counts: JobCounts | None, *, brief: bool) -> Section:
    by_user: dict[str, list[StrandedJobs]] = {}
    for row in rows:
        by_user.setdefault(row.user, []).append(row)
    groups = [*by_user.values()]
    shown = groups[:_MOST_USERS] if brief else groups
    return Section(
        "Jobs that the change would strand",
        [Item([*map(_cells, own)], [*_lines(own)], caption=total(own)) for own in shown],
        _HEADS,
        "requests",
        more=len(groups) - len(shown),
        paragraphs=[str(counts)] if counts else [],
    )


def _cells(row: StrandedJobs) -> tuple[str, ...]:
    return " ".join(row.jobs), row.state, row.request, _fate(row), "; ".join(row.causes)


def _lines(rows: Sequence[StrandedJobs]) -> Iterator[str]:
    yield f"{total(rows)}:"
    for row in rows[:_MOST_ROWS]:
        yield f"{row.state} {cut(' '.join(row.jobs), 40)}: {_fate(row)}  [{row.request}]"
    if rest := rows[_MOST_ROWS:]:
        yield f"and {counted(sum(len(row.jobs) for row in rest), 'more job')}"


def _fate(row: StrandedJobs) -> str:
    return row.fate if row.sure else f"perhaps {row.fate}"
