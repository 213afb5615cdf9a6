"""Have the old release read a site's data and the new one convert it, and compare the two."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from slurmbed.base import parallel, progress
from slurmbed.base.errors import SpecError
from slurmbed.model.release import Release
from slurmbed.model.site.reader import DATABASE, Site
from slurmbed.model.spec.options import PathLike
from slurmbed.report.finding import Finding
from slurmbed.report.units import counted, duration
from slurmbed.sites.controller.container import StepFailed, lone_controller
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.real_data import inside, sql_dump, state_folder, views
from slurmbed.sites.rehearse.real_data.data_copy import DataCopy
from slurmbed.sites.rehearse.real_data.record_diff import RecordDiff
from slurmbed.sites.rehearse.real_data.result import Conversion
from slurmbed.sites.rehearse.real_data.sql_dump import SqlDump
from slurmbed.sites.rehearse.real_data.state_folder import StateFolder
from slurmbed.sites.rehearse.real_data.views import Records, View

# sacct searches its list of ids for each job and step, so a longer one is slower.
_JOBS_AT_ONCE = 2000
# A conversion rewrites these.
_OF_SCHEMA = ("table_defs_table", "convert_version_table")


@dataclass(frozen=True)
class SiteData:
    """What `release` has stored for a `cluster`."""

    cluster: str
    release: Release
    dump: SqlDump | None
    state: StateFolder | None


@dataclass
class Converted:
    figures: Conversion = field(default_factory=Conversion)
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def read(database: PathLike | None, state: PathLike | None, site: Site, old: Release) -> SiteData:
    """Look at the user's data. Raise SpecError if it is not this site's, or not whole."""
    cluster = site.value("clustername").lower()
    if database is not None and not site.has_accounting:
        raise SpecError("a database was given, but AccountingStorageType is not slurmdbd")
    saved = None if state is None else state_folder.read(Path(state), cluster, old)
    named = [pair.value for pair in site.pairs(DATABASE) if pair.name == "storageloc"]
    preferred = named[-1] if named else "slurm_acct_db"
    dump = None if database is None else sql_dump.read(Path(database), cluster, preferred)
    return SiteData(cluster, old, dump, saved)


def convert(data: SiteData, old: SiteUnderTest, new: SiteUnderTest) -> Converted:
    """Give each release a copy of the data. Raise UnusableSite if the old one cannot read it."""
    with contextlib.ExitStack() as stack:
        lones = (lone_controller(side.spec, side.run_options.engine, inside) for side in (old, new))
        before, after = map(DataCopy, (old, new), map(stack.enter_context, lones))
        upgrade = DataUpgrade(data, before, after)
        # slurmctld comes last, as it sends slurmdbd what it had saved up.
        if (not data.dump or upgrade.database(data.dump)) and data.state:
            upgrade.state(data.state)
        return upgrade.result


class DataUpgrade:
    """Takes the old and the new copy through their steps, and gathers the `result`."""

    def __init__(self, data: SiteData, old: DataCopy, new: DataCopy) -> None:
        self._data, self._old, self._new, self._both = data, old, new, (old, new)
        self.result = Converted()

    def database(self, dump: SqlDump) -> bool:
        """Convert and compare the database, and say whether the new slurmdbd serves."""
        size, file = f"{dump.size / 1e6:,.1f} MB", str(dump.path)
        progress.phase(f"loading {size} of {file} for each release")
        parallel.each(lambda copy: copy.load(dump), self._both)
        self._start_old_slurmdbd(dump)
        self._measured(dump_bytes=dump.size)
        tables = self._new.table_sizes()
        progress.phase("the new slurmdbd converts the database")
        try:
            seconds = self._new.start_slurmdbd()
        except StepFailed as error:
            self._stopped("slurmdbd", file, _of_data(error))
            return False
        took = f"it converted a dump of {size} in {duration(seconds, precise=True)}"
        self.result.checks.append(Check("upgrade of data: slurmdbd", "passed", took))
        self._measured(slurmdbd_seconds=round(seconds, 2))
        self._compare_jobs(dump)
        totals = {
            kind: self._compare(kind, file, *self._show(view))
            for kind, view in views.OF_DATABASE.items()
        }
        self._measured(associations=totals["association"])
        self._compare("table", file, *_shrunk(tables, self._new.table_sizes()))
        return True

    def state(self, state: StateFolder) -> None:
        file = str(state.path)
        progress.phase(f"each release reads {file}")
        if self._data.dump:
            parallel.each(lambda copy: copy.add_users(self._data.cluster), self._both)
        shown = dict(views.OF_STATE)
        if self._old.has_accounting:
            shown["usage record"] = views.USAGE
        try:
            self._old.start_slurmctld(state)
        except StepFailed as error:
            why = f"Slurm {self._data.release} cannot start on this state: {_of_data(error)}"
            raise state.refusal(why) from None
        before = {kind: self._old.show(view) for kind, view in shown.items()}
        self.result.findings += _without_script(before["queued job"], state)
        try:
            seconds = self._new.start_slurmctld(state)
        except StepFailed as error:
            self._stopped("slurmctld", file, _of_data(error))
            return
        after = {kind: self._new.show(view) for kind, view in shown.items()}
        took = f"it read the state in {duration(seconds, precise=True)}"
        self.result.checks.append(Check("upgrade of data: slurmctld", "passed", took))
        self._measured(queued_jobs=len(before["queued job"]), slurmctld_seconds=round(seconds, 2))
        for kind in shown:
            self._compare(kind, file, before[kind], after[kind])

    def _start_old_slurmdbd(self, dump: SqlDump) -> None:
        old, release = self._old, self._data.release
        fix = "Name the release that runs today first, as in --upgrade OLD:NEW."
        if (newest := old.newest_controller()) and newest > release:
            raise dump.refusal(f"Slurm {newest} has used this database, so not {release}", fix)
        schema = old.schema()
        try:
            old.start_slurmdbd()
        except StepFailed as error:
            why = f"Slurm {release} cannot read the database: {_of_data(error)}"
            raise dump.refusal(why, fix) from None
        if old.schema() != schema:
            raise dump.refusal(f"this database is of a release before {release}", fix)

    def _compare_jobs(self, dump: SqlDump) -> None:
        jobs, steps = RecordDiff("job", str(dump.path)), RecordDiff("step", str(dump.path))
        for cluster in dump.clusters:
            ids = self._old.job_ids(cluster)
            for start in range(0, len(ids), _JOBS_AT_ONCE):
                if not start % (10 * _JOBS_AT_ONCE):
                    progress.phase(f"comparing the jobs of {cluster}: {start:,} of {len(ids):,}")
                shown = self._show(
                    views.accounted_jobs(cluster, ids[start : start + _JOBS_AT_ONCE])
                )
                jobs.add(*(_part(side, steps=False) for side in shown))
                steps.add(*(_part(side, steps=True) for side in shown))
        self._measured(jobs=self._report(jobs), steps=self._report(steps))

    def _compare(self, kind: str, file: str, before: Records, after: Records) -> int:
        diff = RecordDiff(kind, file)
        diff.add(before, after)
        return self._report(diff)

    def _show(self, view: View) -> list[Records]:
        return parallel.each(lambda copy: copy.show(view), self._both)

    def _report(self, diff: RecordDiff) -> int:
        self.result.checks.append(diff.check())
        self.result.findings += diff.findings()
        return diff.total

    def _stopped(self, daemon: str, file: str, why: str) -> None:
        message = f"the new {daemon} does not start on this data: {why}"
        fix = "Do not upgrade until it does."
        self.result.checks.append(Check(f"upgrade of data: {daemon}", "failed", why))
        self.result.findings.append(Finding("error", file, None, message, fix, "dies"))

    def _measured(self, **figures: Any) -> None:
        self.result.figures = replace(self.result.figures, **figures)


def _of_data(error: StepFailed) -> str:
    """Return why a daemon refuses the data. Raise any other failure, such as a timeout, again."""
    if not error.of_site:
        raise error
    return str(error)


def _part(shown: Records, *, steps: bool) -> Records:
    """Return the steps among sacct's records, or else the jobs."""
    return {name: row for name, row in shown.items() if ("." in row["JobIDRaw"]) == steps}


def _shrunk(before: Records, after: Records) -> tuple[Records, Records]:
    """Return the tables that both releases have, of which only those with fewer rows differ."""
    kept = {name: rows for name, rows in before.items() if name in after and name not in _OF_SCHEMA}

    def size(fields: dict[str, str]) -> int:
        return int(*fields.values())

    return kept, {name: min(rows, after[name], key=size) for name, rows in kept.items()}


def _without_script(queue: Records, state: StateFolder) -> Iterator[Finding]:
    """Yield a doubt if slurmctld has failed pending jobs because the copy lacks their folders."""
    copied = {name.rpartition(".")[2] for name in state.job_folders}
    failed = [name for name, job in queue.items() if job["Failed"] == "SystemFailure"]
    if lacking := [name for name in failed if (queue[name]["ArrayJobId"] or name) not in copied]:
        subject = "jobs that have no folder in the state's copy were not upgraded"
        message = f"{subject}: {counted(len(lacking), 'job')}, as {lacking[0]}"
        fix = "Copy the whole of StateSaveLocation, with the folders hash.0 to hash.9."
        yield Finding(
            "warning", str(state.path), None, message, fix, doubt="untried", subject=subject
        )
