"""`replay`: read the sites and the workload, replay each side, and make the report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path

from slurmbed.api.options import ImageOptions, Table, Version
from slurmbed.base.errors import SpecError
from slurmbed.base.secrets import Censor, censoring_errors
from slurmbed.base.text import cut
from slurmbed.model.site import capture_options, model, privacy, programs
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.spec import site as site_options
from slurmbed.model.spec.engines import choose
from slurmbed.model.spec.options import PathLike, make_spec, resolve
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest, site_sides
from slurmbed.sites.replay import pool, rules, side
from slurmbed.sites.replay.gates import parse_gate
from slurmbed.sites.replay.records import Jitter, Schedule
from slurmbed.sites.replay.report import Replay, make_report
from slurmbed.sites.workload import read_workload
from slurmbed.sites.workload.records import Workload
from slurmbed.slurm_text.times import timestamp

# The old side runs again with its timers and arrivals shifted, which shows what chance does.
# A schedule often has a few likely courses, and two controls miss one of them too often.
CONTROLS = (Jitter(12, 1), Jitter(24, 2), Jitter(36, 3), Jitter(48, 4))
_JOBS = "jobs.txt"


def replay(
    site: PathLike,
    workload: PathLike | None = None,
    *,
    against: PathLike | None = None,
    start: int | str | datetime | None = None,
    accounts: PathLike | None = None,
    qos: PathLike | None = None,
    old_accounts: PathLike | None = None,
    old_qos: PathLike | None = None,
    fail_if: str | Sequence[str] = (),
    slurm: Version | None = None,
    image: ImageOptions | Table | None = None,
    engine: str | None = None,
    engines: str | Sequence[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Replay:
    """Run the jobs in `workload` through the site whose /etc/slurm is copied in `site`.

    With a capture as `site` or `against`, the jobs, the exports and the release default to its.
    `accounts` and `qos` are the site's exports. The old side, `against`, has `old_accounts` and
    `old_qos` where they are given. `fail_if` has conditions, such as "wait.p95 > 2h", that decide
    `passed`. The period begins at `start`, which is in UTC unless it has a zone. `progress` is
    called with the share that is done. The sides run on all cores of `engine`, or of several
    `engines`. The others are `Cluster`'s.
    Raises SpecError if the input cannot be used, and SlurmbedError if a replay does not finish.
    """
    if against is None and (old_accounts or old_qos):
        raise SpecError("the old side's accounts and QOS need against, which names its folder")
    conditions = [fail_if] if isinstance(fail_if, str) else fail_if
    gates = [parse_gate(text, against=against is not None) for text in conditions]
    since = None if start is None else _moment(start)
    engine, several = choose(engine, engines, None)
    own = resolve({"slurm": slurm, "image": image}, Path())
    options = site_options.parse({"path": site, "accounts": accounts, "qos": qos}, Path())
    old, options = site_sides(options, against, old_accounts, old_qos)
    sites = [_read(one, own, engine) for one in ([options] if against is None else [options, old])]
    jobs = _jobs(options, None if workload is None else Path(workload), since)
    censor = privacy.censor_for((one.written, one.run_options.site) for one in sites)
    with censoring_errors(lambda: censor):
        urls = several.urls if several else [engine]
        schedules = pool.run_all(_tasks(sites, jobs), urls, jobs, progress or (lambda _: None))
    new, *others = (_censored(schedule, censor) for schedule in schedules)
    return make_report(jobs, new, next(iter(others), None), others[1:], gates)


def _moment(start: int | str | datetime) -> int:
    if isinstance(start, int) or (isinstance(start, str) and start.isdecimal()):
        return int(start)
    try:
        return timestamp(str(start))
    except ValueError:
        wanted = "a time such as 2026-01-31 or 2026-01-31T08:00+01:00, or seconds since the epoch"
        raise SpecError(f"start takes {wanted}, not {cut(str(start), 60)!r}") from None


def _jobs(options: site_options.SiteOptions, given: Path | None, start: int | None) -> Workload:
    """Read the jobs that were given, or else the capture's, which knows their period."""
    capture = read_capture(options.capture) if options.capture else None
    path = capture.file(_JOBS) if capture else None
    if given and not (path and given.resolve() == path.resolve()):
        return read_workload(given, start=start)
    if not capture:
        raise SpecError(f"{options.name} is no capture, so give the jobs with --workload")
    if not path:
        why = "".join(f" ({part.detail})" for part in capture.unread if part.name == _JOBS)
        raise SpecError(f"{capture.path} has no {_JOBS}{why}, so give the jobs with --workload")
    period = capture.time - capture.days * 86400, capture.time
    outages, queue = bool(capture.file("events.txt")), capture.file("queue.txt")
    shown = queue.read_text("utf-8", "replace") if queue else ""
    return read_workload(path, period, start=start, outages_known=outages, queue=shown)


def _censored(schedule: Schedule, censor: Censor) -> Schedule:
    """Remove private text from a schedule: a refusal may quote the site's Lua."""
    text = cache(censor.text)
    outcomes = {id: replace(end, reason=text(end.reason)) for id, end in schedule.outcomes.items()}
    return replace(schedule, outcomes=outcomes, notes=tuple(map(text, schedule.notes)))


def _read(options: site_options.SiteOptions, own: Table, engine: str | None) -> SiteUnderTest:
    slurm = make_spec(capture_options.with_release(own, options))
    site = model.read(options, {})
    # A rehearsal goes on without a policy that is missing. Waits without it would mislead.
    named = {(pair.file, pair.line) for key in programs.POLICIES if (pair := site.setting(key))}
    findings = model.contain(site, options).findings
    if missing := [found for found in findings if (found.file, found.line) in named]:
        raise UnusableSite(*missing)
    return SiteUnderTest(site, site, SiteRunOptions(options, {}, engine), slurm)


def _tasks(sites: Sequence[SiteUnderTest], workload: Workload) -> list[pool.Task]:
    """Return the replays of the sites, and then those of the controls."""
    shared = rules.read_rules(sites, workload)

    def task(site: SiteUnderTest, jitter: Jitter) -> pool.Task:
        return pool.Task(
            site, lambda lone, cpu: side.run(site, lone, workload, shared, jitter, cpu)
        )

    controls = [task(old, jitter) for old in sites[1:] for jitter in CONTROLS]
    return [*(task(site, Jitter()) for site in sites), *controls]
