"""Name the first job whose replayed wait differs from the record, and the likely cause.

Until that job, the replay is much like the record. So the cause is sought in what else was
different at the moment when one of the two started it and the other did not.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from slurmbed.base.text import cut
from slurmbed.model.site import ranges
from slurmbed.sites.replay.records import Run
from slurmbed.sites.replay.report.comparison import Comparison
from slurmbed.sites.replay.report.results import Cause, Difference, Result

# A cause, what was seen, and the place of the other job that it is about.
_Finding = tuple[Cause, str, int | None]
_LIKELY: dict[Cause, str] = {
    "refused": "this configuration, or these accounts, are not those of then",
    "stranded": "it lacks a node, a reservation or a limit of then",
    "untold": "a request for GPUs or features that the record does not tell",
    "eligibility": "a hold, a dependency or a begin time. Export the column Eligible",
    "configuration": "this configuration is not the one of then",
    "idle": "an outage, a reservation, a limit or a constraint that the replay lacks",
    "placement": "a request that the record does not tell, or another choice among like nodes",
    "priority": "other priorities, as from other usage, weights or another release",
    "timing": "timing alone, which later jobs then spread",
    "unclear": "none stands out. Check the priorities and the limits",
}
# These may all come of a request that the replay lacks, so that is the first suspect.
_UNLESS_UNTOLD = ("idle", "eligibility", "placement", "priority", "timing", "unclear")
# How many small differences are followed back from the first large one.
_MOST_STEPS = 8


def explain(
    comparison: Comparison, differing: Sequence[int], slack: int, *, skewed: bool
) -> Difference:
    """`differing` has places in the workload. Moments within `slack` seconds count as the same.

    Other priorities can look like timing at first. If the mean is `skewed`, timing is not blamed.
    """
    assert comparison.recorded
    jobs, side = comparison.jobs, comparison.old or comparison.new
    record, replay = comparison.recorded.results, side.results

    def parting(at: int) -> int:
        """Return when the first of the two stopped the job's wait where the other did not."""
        pairs = [*zip(record[at].queued, replay[at].queued, strict=False)]
        ends = (min(a[1], b[1]) for a, b in pairs if abs(a[1] - a[0] - b[1] + b[0]) > slack)
        return next(ends, min(a[1] for a in pairs[-1]) if pairs else jobs[at].submit)

    moment, first = min((parting(at), at) for at in differing)
    at = first
    for step in range(_MOST_STEPS):
        cause, seen, other = next(_Parting(comparison, at, parting(at), slack).findings())
        if other is None or step == _MOST_STEPS - 1 or parting(other) >= parting(at) - slack:
            break
        if abs((record[other].wait or 0) - (replay[other].wait or 0)) <= slack:
            break
        at = other
    untold = [one for one in (at, other) if one is not None and jobs[one].untold]
    # Where a control gave the recorded wait, there is no other job, and nothing more to suspect.
    if cause != "timing" or other is not None:
        if cause in _UNLESS_UNTOLD and comparison.unknown_of(untold):
            cause = "untold"
        elif cause == "timing" and skewed:
            cause = "unclear"
    if at != first:
        seen, other = f"That goes back to job {jobs[at].id}. {seen}", at
    likely = _LIKELY[cause]
    if cause in ("idle", "configuration") and not any(job.nodes for job in jobs):
        likely += ", or a choice of other nodes, which the column NodeList would show"
    if cause in ("priority", "unclear") and side.schedule.lacks:
        likely += f". The replay has no {' and no '.join(side.schedule.lacks)} of then"
    waits = record[first].wait, replay[first].wait
    other_id = None if other is None else jobs[other].id
    return Difference(jobs[first].id, moment, *waits, cause, other_id, seen, likely)


class _Parting:
    """At the `moment`, the `early` side starts the job `at`, and the `late` side does not."""

    def __init__(self, comparison: Comparison, at: int, moment: int, slack: int) -> None:
        assert comparison.recorded
        self._comparison, self._at, self._moment, self._slack = comparison, at, moment, slack
        self._record = comparison.recorded.results
        self._replay = (comparison.old or comparison.new).results
        self._placed = any(job.nodes for job in comparison.jobs)
        self._sooner = (self._replay[at].wait or 0) < (self._record[at].wait or 0)
        sides = [(self._replay, "the replay"), (self._record, "the record")]
        (self._early, self._here), (self._late, self._there) = sides[:: 1 if self._sooner else -1]

    def findings(self) -> Iterator[_Finding]:
        """Yield what may explain the difference, the most telling first."""
        yield from self._of_the_job()
        yield from self._of_its_nodes()
        yield "unclear", "", None

    def _of_the_job(self) -> Iterator[_Finding]:
        comparison, at = self._comparison, self._at
        job, replayed = comparison.jobs[at], self._replay[at]
        reason = cut(" ".join(replayed.reason.split()), 200)
        if replayed.lost and replayed.fate == "refused":
            yield "refused", f"Slurm refused it: {reason}", None
        if replayed.lost:
            yield "stranded", f"It never started: {reason}", None
        for kind in ("partition", "qos"):
            then, now = getattr(job, kind), getattr(replayed, kind)
            if then and now and not set(now.lower().split(",")) & set(then.lower().split(",")):
                yield "configuration", f"Its {kind} was {then}, and is {now} in the replay", None
        recorded = self._record[at].wait or 0
        waits = (control.waits[at] for control in comparison.controls)
        if any(wait is not None and abs(wait - recorded) <= self._slack for wait in waits):
            yield "timing", "A replay with slightly shifted times gave it its recorded wait", None

    def _of_its_nodes(self) -> Iterator[_Finding]:
        early, at, moment = self._early, self._at, self._moment
        if not (run := next((run for run in early[at].history if run.start >= moment), None)):
            return
        until = next((last for _, last in self._late[at].queued if last > moment), moment)
        probe = min(moment + self._slack, until - 1)
        # What the late side runs while the job waits there, from the first to start.
        meanwhile = sorted(
            (
                (other, one)
                for other, result in enumerate(self._late)
                for one in result.history
                if one.start < until and one.end > probe and other != at
            ),
            key=lambda pair: pair[1].start,
        )
        running = [(other, one) for other, one in meanwhile if one.start <= probe]
        room, moved = self._room(self._place(at, run), running, probe)
        rivals = [(other, one) for other, one in meanwhile if room & self._place(other, one)]
        for other, one in rivals:
            if one.start <= probe and not _run_at(early[other], probe):
                yield self._in_the_way(other, one, probe)
        # Backfill keeps nodes idle for a job of a higher priority.
        for other, one in [pair for pair in rivals if pair[1].start > probe][:1]:
            if self._overtakes(other) and _waits_at(early[other], one.start + self._slack):
                yield self._order(other)
        empty = room.difference(*(self._place(*pair) for pair in rivals))
        if moved is not None and not empty:
            name = self._comparison.jobs[moved].id
            seen = f"Job {name} ran on its nodes in {self._there}, and on others in {self._here}"
            yield "placement", seen, moved
        if not self._placed:
            seen = f"In {self._there}, its partition ran no other jobs than in {self._here}"
        elif empty:
            seen = f"In {self._there}, {ranges.brief(empty)} stood idle while it waited"
        else:
            seen = f"In {self._there}, there was the same room on {ranges.brief(room)}"
        if not self._sooner:
            yield "configuration", seen, None
        yield "idle" if self._comparison.workload.has_eligible else "eligibility", seen, None

    def _place(self, at: int, run: Run) -> set[str]:
        """Return the nodes of a job's run, or its partition if the record has no nodes."""
        return set(ranges.expand(run.nodes)) if self._placed else {self._replay[at].partition}

    def _room(
        self, nodes: set[str], running: Sequence[tuple[int, Run]], probe: int
    ) -> tuple[set[str], int | None]:
        """Add to the `nodes` those where the early side has the jobs that the late side has there.

        So it goes on, as one missing node moves many jobs. Also return the first of those jobs.
        """
        elsewhere: dict[str, list[tuple[int, set[str]]]] = defaultdict(list)
        for other, run in running:
            if same := _run_at(self._early[other], probe):
                late, early = self._place(other, run), self._place(other, same)
                for node in late - early:
                    elsewhere[node].append((other, early - late))
        room, ahead, moved = set(nodes), sorted(nodes), []
        while ahead:
            for other, more in elsewhere[ahead.pop()]:
                moved.append(other)
                ahead += sorted(more - room)
                room |= more
        return room, next(iter(moved), None)

    def _in_the_way(self, other: int, run: Run, probe: int) -> _Finding:
        """Say why the early side does not run a job that takes the room on the late side."""
        name, replayed = self._comparison.jobs[other].id, self._replay[other]
        if replayed.lost:
            cause: Cause = "refused" if replayed.fate == "refused" else "stranded"
            return cause, f"Job {name} took its room in the record, and is {cause}", other
        if self._overtakes(other):
            return self._order(other)
        seen = f"Job {name} took its room then in {self._there}, and not in {self._here}"
        lengths = [one.end - one.start for one in self._early[other].history if one.end <= probe]
        if lengths and abs(lengths[-1] - (run.end - run.start)) > self._slack:
            return "configuration", f"{seen}: the two runs differ in length", other
        return "timing", seen, other

    def _overtakes(self, other: int) -> bool:
        """Whether the early side left a job waiting, which the late side starts first."""
        return _waits_at(self._early[other], self._moment + self._slack)

    def _order(self, other: int) -> _Finding:
        name = self._comparison.jobs[other].id
        seen = f"Job {name} went before it in {self._there}, and after it in {self._here}"
        # Priorities decide only between jobs that both wait, on each side.
        turn = next((run.start for run in self._late[other].history if run.end > self._moment), 0)
        if _waits_at(self._late[self._at], turn - 1) and _waits_at(
            self._early[other], self._moment - 1
        ):
            return "priority", seen, other
        return "timing", f"{seen}, as one of the two arrived", other


def _run_at(result: Result, moment: int) -> Run | None:
    return next((run for run in result.history if run.start <= moment < run.end), None)


def _waits_at(result: Result, moment: int) -> bool:
    return any(first <= moment < last for first, last in result.queued)
