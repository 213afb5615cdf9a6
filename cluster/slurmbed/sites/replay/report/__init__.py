"""The report of a replay, as data, as text and as a page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

from slurmbed.base.garbage import without_collections
from slurmbed.report import page, text
from slurmbed.report.data import as_json
from slurmbed.report.units import counted
from slurmbed.sites.replay.figures import NAMES
from slurmbed.sites.replay.gates import Gate
from slurmbed.sites.replay.records import ReplayedSite, Schedule, UnknownRequests
from slurmbed.sites.replay.report.agreement import agreement
from slurmbed.sites.replay.report.comparison import Comparison
from slurmbed.sites.replay.report.describe import describe
from slurmbed.sites.replay.report.outcomes import UNSTARTED
from slurmbed.sites.replay.report.results import (
    EXAMPLES,
    Agreement,
    Closeness,
    Difference,
    Error,
    Failure,
    GateResult,
    Group,
    ReplayedJob,
    Result,
    Results,
    Unstarted,
)
from slurmbed.sites.replay.report.rule import failures
from slurmbed.sites.replay.report.usage import over_time
from slurmbed.sites.replay.report.verdicts import judge
from slurmbed.sites.workload.records import RecordedJob, Workload

VERSION = 1
_JOB = "id name user cpus submit eligible"
_RESULT = "fate reason wait slowdown start end runs partition qos account"
_job_fields = attrgetter(*_JOB.split())
_result_fields = attrgetter(*(field.name for field in fields(Result)))


@dataclass(frozen=True)
class Replay(Results):
    """What `replay` found. The side that was asked for is `new`, also if there is no old one."""

    def to_json(self) -> dict[str, Any]:
        """Return what `slurmbed replay --json` prints."""
        with without_collections():
            data = {"version": VERSION, **as_json(self, _KEYS)}
        rows = zip((self.overall, *self.groups), (data["overall"], *data["groups"]), strict=True)
        for group, row in rows:
            for key, of in (("change", group.change), ("is_noise", group.is_noise)):
                row[key] = {name: of(name) for name in NAMES} if group.old else None
        return data

    def to_html(self) -> str:
        """Return one page that needs no other file."""
        return page.render("report.html", report=describe(self))

    def __str__(self) -> str:
        return text.render(describe(self, brief=True))


_KEYS: dict[type, str] = {
    Replay: "agreement passed status gates failures unknown workload site against controls window "
    "overall groups not_started left_out notes jobs",
    Agreement: "side overall partitions",
    Closeness: "name jobs mean p95 close poor first_difference",
    Error: "recorded replayed error",
    Difference: "job at recorded_wait wait cause other seen likely",
    UnknownRequests: "kind names partitions why",
    GateResult: "gate passed detail unknown",
    Failure: "kind jobs old_ran record_ran examples detail",
    ReplayedSite: "path slurm nodes cpus interval simulated_seconds real_seconds "
    "controller_seconds",
    Group: "by name jobs compared new old recorded noise unknown",
    Unstarted: "side fate reason jobs examples",
    ReplayedJob: f"{_JOB} recorded_wait {_RESULT} old",
    Result: _RESULT,
}


@without_collections()
def make_report(
    workload: Workload,
    new: Schedule,
    old: Schedule | None = None,
    controls: Sequence[Schedule] = (),
    gates: Sequence[Gate] = (),
) -> Replay:
    """`controls` are replays of `old` that differ only in the timing of timers and arrivals."""
    comparison = Comparison(workload, new, old, controls)
    groups = tuple(comparison.groups())
    return Replay(
        agreement=agreement(comparison),
        unknown=comparison.unknown,
        workload=workload.path,
        site=new.site,
        against=old.site if old else None,
        controls=len(controls),
        window=comparison.window,
        overall=groups[0],
        groups=groups[1:],
        jobs=tuple(_job(comparison, at, job) for at, job in enumerate(comparison.jobs)),
        timeline=over_time(comparison),
        not_started=tuple(_not_started(comparison)),
        left_out=dict(workload.left_out),
        notes=(*workload.notes, *_sites_notes(new, old), *_own_notes(comparison)),
        gates=tuple(judge(gate, comparison, groups) for gate in gates),
        failures=tuple(failures(comparison, gates)),
    )


def _job(comparison: Comparison, at: int, job: RecordedJob) -> ReplayedJob:
    recorded = comparison.recorded.results[at].wait if comparison.recorded else None
    old = comparison.old.results[at] if comparison.old else None
    new = _result_fields(comparison.new.results[at])
    values: tuple[Any, ...] = (*new, *_job_fields(job), recorded, old)
    return ReplayedJob(*values)


def _not_started(comparison: Comparison) -> Iterator[Unstarted]:
    for name, side in reversed(comparison.sides.items()):
        if side is comparison.recorded:
            continue
        ids = defaultdict(list)
        for job, result in zip(comparison.jobs, side.results, strict=True):
            if result.fate in UNSTARTED:
                ids[result.fate, result.reason].append(job.id)
        for (fate, reason), some in sorted(ids.items(), key=lambda item: -len(item[1])):
            yield Unstarted(name, fate, reason, len(some), tuple(some[:EXAMPLES]))


def _sites_notes(new: Schedule, old: Schedule | None) -> Iterator[str]:
    yield from (note if not old or note in old.notes else f"New side: {note}" for note in new.notes)
    yield from (f"Old side: {note}" for note in (old.notes if old else ()) if note not in new.notes)


def _own_notes(comparison: Comparison) -> Iterator[str]:
    for name, side in comparison.sides.items():
        pairs = zip(comparison.jobs, side.results, strict=True)
        ran = [(job, result) for job, result in pairs if result.runs]
        where = f"{name.capitalize()} side: " if comparison.old else ""
        if name == "recorded":
            if lacking := sum(
                job.start is None and job.withdrawn is None for job in comparison.jobs
            ):
                yield f"The recorded figures lack {counted(lacking, 'job')} with no recorded start"
            continue
        moved = sum(
            result.partition not in job.partition.split(",") for job, result in ran if job.partition
        )
        if moved:
            yield (
                f"{where}{counted(moved, 'job')} ran in another partition than the file's. "
                "Waits count for the file's partition, and CPUs for the one that was used"
            )
