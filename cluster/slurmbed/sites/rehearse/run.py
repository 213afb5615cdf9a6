"""`rehearse`: check the options, run each side and the requests, and put the report together."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from slurmbed.api.options import RehearsalKeywords
from slurmbed.base import parallel
from slurmbed.base.errors import SpecError
from slurmbed.model.plan.sources import builds_of
from slurmbed.model.site import capture_gaps, capture_options, model, real_features
from slurmbed.model.site.folder import read_limited
from slurmbed.model.site.reader import Site
from slurmbed.model.spec import site as site_options
from slurmbed.model.spec.options import PathLike, make_spec, overlay, read_toml, resolve
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest, sides, site_sides
from slurmbed.sites.rehearse.checks import Check, Outcome, in_order, unrehearsed
from slurmbed.sites.rehearse.outcome import outcome_diff
from slurmbed.sites.rehearse.outcome.accept import read_agreements, update
from slurmbed.sites.rehearse.outcome.failures import retried
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.probing.full_size import check_room
from slurmbed.sites.rehearse.real_data import convert
from slurmbed.sites.rehearse.requests.expectations import Expectations, read_expectations
from slurmbed.sites.rehearse.requests.send import send_requests
from slurmbed.sites.rehearse.site_run import SiteRun, extended
from slurmbed.sites.rehearse.upgrade.upgrade_data import with_conversion
from slurmbed.sites.rehearse.upgrade.upgrade_model import with_upgrade
from slurmbed.sites.rehearse.withholding import withhold


def rehearse(
    site: PathLike,
    *,
    slurm: str | None = None,
    max_nodes: int | None = None,
    include: Sequence[str] | None = None,
    accounts: PathLike | None = None,
    qos: PathLike | None = None,
    assume: Sequence[str] | None = None,
    jobs: Sequence[PathLike] = (),
    job_options: Sequence[str] = (),
    timeout: float = 120,
    against: PathLike | None = None,
    old_accounts: PathLike | None = None,
    old_qos: PathLike | None = None,
    requests: PathLike | None = None,
    accept: PathLike | None = None,
    update_accept: bool = False,
    strict: bool = False,
    full_size: bool = False,
    trust: bool = False,
    upgrade: str | None = None,
    database: PathLike | None = None,
    state: PathLike | None = None,
    file: PathLike | None = None,
    engine: str | None = None,
    **options: Unpack[RehearsalKeywords],
) -> Rehearsal:
    """Boot a scale model of the site whose /etc/slurm is copied in `site`, and say what breaks.

    The options up to `assume` are those of `Cluster`'s `site` table. `jobs` are batch scripts to
    run as well, `job_options` go to every job, and `timeout` is in seconds for each. The old
    side, `against`, has `old_accounts` and `old_qos` where they are given. `requests` is a file of
    requests with their fates. `accept` is a file of what the site has agreed to, and
    `update_accept` writes it. With `strict`, a site is not ready if anything went unrehearsed.
    With `full_size`, every node runs once the model has. With `trust`, the site's scripts have
    SYS_ADMIN on the nodes, which is root on the engine's machine. Any others are `Cluster`'s.
    An `upgrade` also converts `database`, a mysqldump, and `state`, a copy of StateSaveLocation.
    Raises SpecError if the input cannot be used. After any other error it starts again, once.
    """
    if not timeout > 0:
        raise SpecError(f"timeout must be a positive number of seconds, not {timeout!r}")
    if not isinstance(trust, bool):
        raise SpecError(f"trust must be True or False, not {trust!r}")
    if upgrade is not None and slurm:
        raise SpecError("upgrade names both versions, and so excludes slurm")
    if upgrade is None and (database or state):
        raise SpecError("database and state need upgrade, which names the two releases")
    if against is None and (old_accounts or old_qos):
        raise SpecError("the old side's accounts and QOS need against, which names its folder")
    if update_accept and accept is None:
        raise SpecError("update_accept needs accept, which names the file to write")
    agreed = None if accept is None else read_agreements(Path(accept), updating=update_accept)
    expected = read_expectations(Path(requests)) if requests is not None else None
    own = overlay(read_toml(file) if file else {}, resolve({"slurm": slurm, **options}, Path()))
    stored = own.pop("site").model_dump() if "site" in own else {}
    given = {"path": site, "max_nodes": max_nodes, "include": include, "assume": assume}
    given |= {"accounts": accounts, "qos": qos}
    table = stored | {key: value for key, value in given.items() if value is not None}
    before, after = site_sides(site_options.parse(table, Path()), against, old_accounts, old_qos)
    run_options = SiteRunOptions(
        after,
        own,
        engine,
        {os.fspath(path): read_limited(Path(path), os.fspath(path)) for path in _listed(jobs)},
        _listed(job_options),
        timeout,
        trust=trust,
    )
    if trust and real_features.CGROUPS in run_options.site.assume:
        raise SpecError("trust gives the nodes cgroups, and assume turns them off: give only one")
    old_own, new_own = (own, own) if upgrade is None else sides(upgrade, own)
    today = replace(run_options, site=before, cluster=capture_options.with_release(old_own, before))
    run_options = replace(run_options, cluster=capture_options.with_release(new_own, after))

    def attempt() -> Rehearsal:
        # Both folders are read, and both builds looked at, before anything starts.
        new_site, old_site = _read(run_options), _read(today)
        new, old = SiteRun(new_site, run_options, full_size), SiteRun(old_site, today, full_size)
        if upgrade is not None and new.build.release < old.build.release:
            raise SpecError(f"{upgrade} is no upgrade: it goes from {old.build} to {new.build}")
        if full_size:
            check_room(new_site, run_options, new.build)
            check_room(old_site, run_options, new.build)

        data = convert.read(database, state, old_site, old.build.release)
        baseline = old.side if upgrade else None
        report = _side_by_side(new, None if against is None else old, baseline, expected)
        if upgrade is not None:
            report = with_upgrade(report, old, new.build)
        comparing = against is not None or upgrade is not None
        for side, side_options in ((new_site, after), (old_site, before)):
            report = _with_gaps(report, capture_gaps.find(side, side_options, comparing=comparing))
        report = _with_gaps(report, [*capture_gaps.of_release(before, old.build.release)])
        if data.dump or data.state:
            report = with_conversion(report, data, old, new)
        return withhold(replace(_strict(report) if strict else report, agreed=agreed), new, old)

    report = retried(attempt)
    return update(Path(accept), report) if accept is not None and update_accept else report


def _with_gaps(report: Rehearsal, gaps: list[Finding]) -> Rehearsal:
    missed = tuple(dict.fromkeys([*report.unrehearsed, *unrehearsed((), (), gaps)]))
    return replace(extended(report, [], gaps), unrehearsed=missed)


def _strict(report: Rehearsal) -> Rehearsal:
    missed = "\n".join(report.unrehearsed)
    outcome: Outcome = "failed" if missed else "passed"
    return extended(report, [Check("strict", outcome, missed or "all was rehearsed", "whole")], [])


def _side_by_side(
    new: SiteRun, old: SiteRun | None, baseline: SiteUnderTest | None, expected: Expectations | None
) -> Rehearsal:
    """Run both models and send the requests at once, as each mostly waits for Slurm.

    The requests are compared with those of `old`, or without it, of the `baseline` if there is one.
    After an error or Ctrl-C, an old side that is still booting runs no job and gets no request.
    """
    given_up = threading.Event()

    def boot_old() -> SiteUnderTest | None:
        side = old.boot() if old else baseline
        if given_up.is_set():
            raise CancelledError
        return side

    def finish_old() -> Rehearsal | None:
        if not old:
            return None
        with closing(old):
            old_side.result()
            return old.finish()

    old_side = parallel.aside(boot_old)
    old_report = parallel.aside(finish_old)
    threads: list[Future[Any]] = [old_report]
    try:
        if new.every_node:
            # The machine need have room for only one site at its full size.
            old_report.result()
        with closing(new):
            side = new.boot()
            sending = parallel.aside(lambda: send_requests(side, old_side.result(), expected))
            threads.append(sending)
            report = new.finish()
        before, sent = old_report.result(), sending.result()
    except BaseException as error:
        given_up.set()
        # Ctrl-C does not wait for them: their containers go with the process at the latest.
        if isinstance(error, Exception):
            wait(threads)
        raise
    report = _with_lua(report, sent.of_scripts.get(side, []))
    missed = unrehearsed([*report.adapted, *sent.unrehearsed], report.checks, report.findings)
    if before and (other := old_side.result()):
        report = outcome_diff.compare(report, _with_lua(before, sent.of_scripts.get(other, [])))
    return replace(
        extended(report, sent.checks, sent.findings),
        adapted=(*report.adapted, *in_order(sent.unrehearsed)),
        changes=tuple(sent.changes or ()),
        behaviour=tuple(sent.behaviour),
        requests=sent.requests,
        stranded=sent.stranded,
        captured_jobs=sent.captured_jobs,
        unrehearsed=missed,
    )


def _with_lua(report: Rehearsal, findings: list[Finding]) -> Rehearsal:
    """Add what the requests found, but for the errors that the model's jobs met as well."""
    known = {(found.file, found.line, found.severity) for found in report.findings}
    fresh = [found for found in findings if (found.file, found.line, found.severity) not in known]
    # Slurm gives no line for an error inside one of its own functions, and the requests do.
    placed = {found.message for found in fresh}
    kept = tuple(found for found in report.findings if found.line or found.message not in placed)
    return extended(replace(report, findings=kept), [], fresh)


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value)


def _read(run_options: SiteRunOptions) -> Site:
    """Return the site, or raise for all that is wrong with the input rather than with the site."""
    site = model.read(run_options.site, run_options.cluster)
    builds_of(make_spec(run_options.cluster), {})
    return site
