"""Name the first job whose replayed wait differs from the record, and the likely cause.

Until that job, the replay is much like the record. So the cause is sought in what else was
different at the moment when one of the two started it and the other did not.
"""

from collections.abc import Callable, Iterator, Sequence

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
    "priority": "other priorities",
    "timing": "timing alone, which later jobs then spread",
    "unclear": "none that the record shows",
}


def explain(comparison: Comparison, differing: Sequence[int], slack: int) -> Difference:
    """`differing` has places in the workload. Moments within `slack` seconds count as the same."""
    assert comparison.recorded
    record, replay = comparison.recorded.results, (comparison.old or comparison.new).results

    def parting(at: int) -> int:
        """Return when the first of the two stopped the job's wait where the other did not."""
        pairs = [*zip(record[at].queued, replay[at].queued, strict=False)]
        ends = (min(a[1], b[1]) for a, b in pairs if abs(a[1] - a[0] - b[1] + b[0]) > slack)
        return next(ends, min(a[1] for a in pairs[-1]) if pairs else comparison.jobs[at].submit)

    moment, at = min((parting(at), at) for at in differing)
    cause, seen, other = next(_Parting(comparison, at, moment, slack).findings())
    likely = _LIKELY[cause]
    if cause == "priority" and (lacks := (comparison.old or comparison.new).schedule.lacks):
        likely += f", as the replay has no {' and no '.join(lacks)} of then"
    job, other_id = comparison.jobs[at].id, None if other is None else comparison.jobs[other].id
    return Difference(job, moment, record[at].wait, replay[at].wait, cause, other_id, seen, likely)


class _Parting:
    """At the `moment`, the `early` side starts the job `at`, and the `late` side does not."""

    def __init__(self, comparison: Comparison, at: int, moment: int, slack: int) -> None:
        assert comparison.recorded
        self._comparison, self._at, self._moment, self._slack = comparison, at, moment, slack
        self._record = comparison.recorded.results
        self._replay = (comparison.old or comparison.new).results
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
        early, late, at, moment = self._early, self._late, self._at, self._moment
        run = next((run for run in early[at].history if run.start >= moment), None)
        if not run:
            return
        until = next((last for _, last in late[at].queued if last > moment), moment)
        probe = min(moment + self._slack, until - 1)
        placed = bool(run.nodes and self._comparison.jobs[at].nodes)
        there = self._on(run, placed)
        where = f"its nodes ({cut(run.nodes, 60)})" if placed else "its partition"
        # What the late side had on those nodes before the job, from the first to start.
        before = [
            (one.start, other, one)
            for other, result in enumerate(late)
            for one in result.history
            if one.start < until and one.end > probe and other != at and there(other, one)
        ]
        before.sort(key=lambda entry: entry[:2])
        for start, other, one in before:
            if start <= probe and (finding := self._in_the_way(other, one, there, probe, where)):
                yield finding
        if self._sooner and self._untold(at):
            yield "untold", f"In the record, nothing else took {where} then", None
        if self._sooner and not self._comparison.workload.has_eligible:
            yield "eligibility", f"In the record, nothing else took {where} then", None
        # Backfill keeps nodes idle for a job of a higher priority.
        for start, other, _ in before:
            if start > probe:
                if self._overtakes(other) and _waits_at(early[other], start + self._slack):
                    yield self._order(other)
                break
        idle = f"In {self._there}, nothing else took {where} then"
        yield "idle" if self._sooner else "configuration", idle, None

    def _in_the_way(
        self, other: int, run: Run, there: Callable[[int, Run], bool], probe: int, where: str
    ) -> _Finding | None:
        """Say why a job that the late side runs on the nodes is not there on the early side."""
        name, result = self._comparison.jobs[other].id, self._early[other]
        if same := next((one for one in result.history if one.start <= probe < one.end), None):
            if there(other, same):
                return None
            seen = f"Job {name} ran on {where} in {self._there}"
            seen += f", and on {cut(same.nodes, 60)} in {self._here}"
            return "untold" if self._untold(other) else "placement", seen, other
        if self._replay[other].lost:
            cause: Cause = "refused" if self._replay[other].fate == "refused" else "stranded"
            return cause, f"Job {name} had {where} in the record, and is {cause}", other
        if self._overtakes(other):
            return self._order(other)
        seen = f"Job {name} held {where} then in {self._there}, and not in {self._here}"
        lengths = [one.end - one.start for one in result.history if one.end <= probe]
        if lengths and abs(lengths[-1] - (run.end - run.start)) > self._slack:
            return "configuration", f"{seen}: a limit or a preemption changed its length", other
        return "timing", seen, other

    def _on(self, run: Run, placed: bool) -> Callable[[int, Run], bool]:
        """Return whether a job's run shares a node with `run`, or else its partition."""
        if placed:
            nodes = set(ranges.expand(run.nodes))
            return lambda _, one: not nodes.isdisjoint(ranges.expand(one.nodes))
        replay = self._replay
        return lambda other, _: replay[other].partition == replay[self._at].partition

    def _overtakes(self, other: int) -> bool:
        """Whether the early side left a job waiting, which the late side starts first."""
        return _waits_at(self._early[other], self._moment + self._slack)

    def _order(self, other: int) -> _Finding:
        name, jobs = self._comparison.jobs[other].id, (self._at, other)
        seen = f"Job {name} went before it in {self._there}, and after it in {self._here}"
        arrived = max(self._early[at].queued[0][0] for at in jobs)
        if arrived >= self._moment - self._slack:
            return "timing", f"{seen}, and one of them had only just arrived", other
        if any(map(self._untold, jobs)):
            return "untold", seen, other
        return "priority", seen, other

    def _untold(self, at: int) -> bool:
        return bool(self._comparison.jobs[at].untold and self._comparison.unknown_of([at]))


def _waits_at(result: Result, moment: int) -> bool:
    return any(first <= moment < last for first, last in result.queued)
