"""The jobs of a capture's queue and history."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from slurmbed.base import text
from slurmbed.model.site.capture import MAX_BYTES, Capture
from slurmbed.model.site.notes import UnusableSite
from slurmbed.sites.workload.past import PastRequest, read_past
from slurmbed.sites.workload.queue import JobInQueue, read_queue
from slurmbed.sites.workload.reading import Tally

QUEUE, HISTORY = "queue.txt", "jobs.txt"


@dataclass(frozen=True)
class CapturedJobs:
    """`left_out` counts the rows that are no job to send. `unreadable` has each file's faults."""

    queue: Sequence[JobInQueue]
    history: Mapping[PastRequest, Sequence[str]]
    left_out: Mapping[str, int]
    unreadable: Mapping[str, Sequence[str]]

    @property
    def users(self) -> set[str]:
        waiting = (job.asked.user for job in self.queue if not job.running)
        return {*waiting, *(request.asked.user for request in self.history)}


def read_jobs(capture: Capture, texts: Collection[str], lasting: Collection[str]) -> CapturedJobs:
    """Return the jobs, with the options in `texts`. The capture itself tells of a missing file.

    A past job keeps its reservation only if that is one of the `lasting`.
    """
    tallies = {name: Tally(name) for name in (QUEUE, HISTORY)}
    queue = read_queue(_text(capture.file(QUEUE)), tallies[QUEUE])
    rows = _text(capture.file(HISTORY))
    history = read_past(rows.split("\n"), tallies[HISTORY], texts, lasting)
    if capture.file(HISTORY) and not rows.strip():
        tallies[HISTORY].unreadable.append("it is empty, and sacct always prints a header")
    left_out = sum((tally.left_out for tally in tallies.values()), Counter[str]())
    unreadable = {name: tally.unreadable for name, tally in tallies.items() if tally.unreadable}
    return CapturedJobs(queue, history, dict(left_out.most_common()), unreadable)


def _text(path: Path | None) -> str:
    try:
        return text.of_file(text.read_bytes(path, MAX_BYTES), "replace") if path else ""
    except OSError as error:
        fix = "Capture the site again, if need be with fewer --days."
        raise UnusableSite.at(str(path), None, f"cannot read it: {error.strerror}", fix) from None
