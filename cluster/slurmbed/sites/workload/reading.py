"""What a reader has to tell about a file, besides its jobs."""

from collections import Counter
from collections.abc import Iterable

from slurmbed.base.errors import SpecError
from slurmbed.base.text import cut, plain
from slurmbed.report.units import counted
from slurmbed.sites.workload.records import Submission, Workload

REPEATED = "repeats another row"
CANCELLED = "cancelled before it started"


class Unreadable(Exception):
    """What is wrong with a line. The reader knows which line it is."""


def quoted(value: str) -> str:
    return f"'{cut(plain(value), 60)}'"


class Tally:
    def __init__(self, path: str) -> None:
        self._path = path
        self.left_out: Counter[str] = Counter()
        # Why each row could not be read, for a reader that goes on after one.
        self.unreadable: list[str] = []
        self.notes: list[str] = []
        # What holds for some jobs only, and for how many.
        self.remarks: Counter[str] = Counter()

    def refusal(self, line: int, cause: object) -> SpecError:
        return SpecError(f"{self._path}:{line}: {cause}")

    def workload(self, submissions: Iterable[Submission]) -> Workload:
        ordered = sorted(submissions, key=lambda submission: submission.jobs[0].submit)
        left_out = dict(self.left_out.most_common())
        if not ordered:
            why = "; ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
            rest = f". Rows left out: {why}" if why else ""
            raise SpecError(f"{self._path} has no job that ran{rest}")
        remarks = (f"{counted(count, 'job')} {remark}" for remark, count in self.remarks.items())
        return Workload(self._path, tuple(ordered), left_out, (*self.notes, *remarks))
