"""The report of a replay, as data, as text and as a page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from slurmbed.report.units import counted
from slurmbed.sites.replay.figures import NAMES
from slurmbed.sites.replay.gates import Gate
from slurmbed.sites.replay.records import RecordedJob, Schedule, Workload
from slurmbed.sites.replay.report import page, text
from slurmbed.sites.replay.report.results import (
    Group,
    ReplayedJob,
    Result,
    Results,
    Site,
    Unstarted,
)
from slurmbed.sites.replay.report.sides import UNSTARTED
from slurmbed.sites.replay.report.study import Study
from slurmbed.sites.replay.report.timeline import timeline
from slurmbed.sites.replay.report.verdicts import verdict

__all__ = ["Replay", "make_report"]

VERSION = 1
_EXAMPLES = 3
_RESULT = [each.name for each in fields(Result)]
_JOB = [each.name for each in fields(ReplayedJob) if each.name not in (*_RESULT, "old")]


@dataclass(frozen=True)
class Replay(Results):
    """What `replay` found. The side that was asked for is `new`, also if there is no old one."""

    def to_json(self) -> dict[str, Any]:
        """Return what `slurmbed replay --json` prints."""
        return {
            "version": VERSION,
            "passed": self.passed,
            "gates": [asdict(each) for each in self.gates],
            "workload": self.workload,
            "site": asdict(self.site),
            "against": self.against and asdict(self.against),
            "controls": self.controls,
            "window": list(self.window),
            "overall": _group_as_json(self.overall),
            "groups": [_group_as_json(each) for each in self.groups],
            "not_started": [asdict(e) | {"examples": list(e.examples)} for e in self.not_started],
            "left_out": dict(self.left_out),
            "notes": list(self.notes),
            "jobs": [
                _pick(job, _JOB + _RESULT) | {"old": job.old and _pick(job.old, _RESULT)}
                for job in self.jobs
            ],
        }

    def to_html(self) -> str:
        """Return one page that needs no other file."""
        return page.write(self)

    def __str__(self) -> str:
        return text.write(self)


def make_report(
    workload: Workload,
    new: Schedule,
    old: Schedule | None = None,
    controls: Sequence[Schedule] = (),
    gates: Sequence[Gate] = (),
) -> Replay:
    """`controls` are replays of `old` that differ only in the phase of the controller's timers."""
    study = Study(workload.jobs, new, old, controls)
    groups = tuple(study.groups())
    return Replay(
        workload=workload.path,
        site=_site(new),
        against=_site(old) if old else None,
        controls=len(controls) if old else 0,
        window=study.window,
        overall=groups[0],
        groups=groups[1:],
        jobs=tuple(_job(study, at, job) for at, job in enumerate(study.jobs)),
        timeline=timeline(study),
        not_started=tuple(_not_started(study)),
        left_out=dict(workload.left_out),
        notes=(*workload.notes, *_sites_notes(new, old), *_own_notes(study)),
        gates=tuple(verdict(gate, study, groups) for gate in gates),
    )


def _site(side: Schedule) -> Site:
    seconds = side.simulated_seconds, side.real_seconds
    return Site(side.site, side.slurm, side.nodes, side.cpus, side.interval, *seconds)


def _job(study: Study, at: int, job: RecordedJob) -> ReplayedJob:
    return ReplayedJob(
        **_pick(study.new.results[at], _RESULT),
        **_pick(job, ("id", "name", "user", "cpus", "submit", "eligible")),
        recorded_wait=study.recorded.results[at].wait if study.recorded else None,
        old=study.old.results[at] if study.old else None,
    )


def _not_started(study: Study) -> Iterator[Unstarted]:
    for name, side in reversed(study.named_sides().items()):
        ids = defaultdict(list)
        for job, result in zip(study.jobs, side.results, strict=True):
            if result.fate in UNSTARTED:
                ids[result.fate, result.reason].append(job.id)
        for (fate, reason), some in sorted(ids.items(), key=lambda item: -len(item[1])):
            yield Unstarted(name, fate, reason, len(some), tuple(some[:_EXAMPLES]))


def _sites_notes(new: Schedule, old: Schedule | None) -> Iterator[str]:
    yield from (note if not old or note in old.notes else f"New side: {note}" for note in new.notes)
    yield from (f"Old side: {note}" for note in (old.notes if old else ()) if note not in new.notes)


def _own_notes(study: Study) -> Iterator[str]:
    for name, side in study.named_sides().items():
        pairs = list(zip(study.jobs, side.results, side.runs, strict=True))
        where = f"{name.capitalize()} side: " if study.old else ""
        if name == "recorded":
            if lacking := sum(not runs for _, _, runs in pairs):
                yield f"The recorded figures lack {counted(lacking, 'job')} with no recorded start"
            continue
        if early := sum(bool(runs) and runs[0].start < job.eligible for job, _, runs in pairs):
            yield f"{where}{counted(early, 'job')} started before being eligible: a wait of 0"
        moved = sum(
            bool(runs and job.partition) and result.partition not in job.partition.split(",")
            for job, result, runs in pairs
        )
        if moved:
            yield (
                f"{where}{counted(moved, 'job')} ran in another partition than the file's. "
                "Waits count for the file's partition, and CPUs for the one that was used"
            )


def _group_as_json(group: Group) -> dict[str, Any]:
    compared = group.old is not None
    return asdict(group) | {
        "change": {name: group.change(name) for name in NAMES} if compared else None,
        "is_noise": {name: group.is_noise(name) for name in NAMES} if compared else None,
    }


def _pick(record: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}
