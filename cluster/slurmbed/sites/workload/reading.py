"""What a reader has to tell about a file, besides its jobs."""

from collections import Counter
from collections.abc import Iterable

from slurmbed.base.errors import SpecError
from slurmbed.base.text import cut, plain
from slurmbed.report.units import counted
from slurmbed.sites.workload.records import Submission, Workload

REPEATED = "repeats another row"
ENDED_BEFORE = "ended before the period"


class Unreadable(Exception):
    """What is wrong with a line. The reader knows which line it is."""


class LeftOut(Unreadable):
    """Why a row that Slurm may well have written cannot be replayed, in words that fit all such."""


def quoted(value: str) -> str:
    return f"'{cut(plain(value), 60)}'"


class Tally:
    def __init__(self, path: str) -> None:
        self._path = path
        self.left_out: Counter[str] = Counter()
        # Why each row could not be read, for a reader that goes on after one.
        self.unreadable: list[str] = []
        self.notes: list[str] = []
        self.has_eligible = False
        # What holds for some jobs only, and for how many.
        self.remarks: Counter[str] = Counter()

    def refusal(self, line: int, cause: object) -> SpecError:
        return SpecError(f"{self._path}:{line}: {cause}")

    def no_job(self) -> SpecError:
        why = "; ".join(f"{reason} ({count:,})" for reason, count in self.left_out.most_common())
        rest = f". Rows left out: {why}" if why else ""
        return SpecError(f"{self._path} has no job to replay{rest}")

    def workload(self, submissions: Iterable[Submission], period: tuple[int, int]) -> Workload:
        ordered = tuple(sorted(submissions, key=lambda submission: submission.jobs[0].submit))
        if not ordered:
            raise self.no_job()
        remarks = (f"{counted(count, 'job')} {remark}" for remark, count in self.remarks.items())
        left_out, notes = dict(self.left_out.most_common()), (*self.notes, *remarks)
        lasting = period[0], max(period[1], period[0] + 1)
        return Workload(self._path, ordered, left_out, notes, lasting, self.has_eligible)
