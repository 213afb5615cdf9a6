"""`rehearse`: read a site, have Slurm judge it, run its model, and gather the report."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, Unpack

from slurmbed.api.options import RehearsalKeywords
from slurmbed.base import parallel, progress, secrets
from slurmbed.base.errors import SpecError
from slurmbed.check import Script
from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.model.build import Build
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.sources import builds_of
from slurmbed.model.site import model, real_features
from slurmbed.model.site.folder import read_limited
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN, Site, read_site
from slurmbed.model.spec import site as site_options
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike, make_spec, overlay, read_toml, resolve
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.client import Side
from slurmbed.sites.controller.container import lone_controller
from slurmbed.sites.controller.sides import RunOptions, old_options, sides
from slurmbed.sites.rehearse import compare, validate
from slurmbed.sites.rehearse import full_size as whole
from slurmbed.sites.rehearse.checks import Check, unrehearsed
from slurmbed.sites.rehearse.diagnosis import Diagnosis
from slurmbed.sites.rehearse.model_cluster import ModelCluster, available
from slurmbed.sites.rehearse.report import Rehearsal
from slurmbed.sites.rehearse.requests.expectations import Expectations, read_expectations
from slurmbed.sites.rehearse.requests.send import Study, study
from slurmbed.sites.rehearse.transition import left_out, rehearse_transition
from slurmbed.sites.rehearse.withholding import withhold

Note = TypeVar("Note", Finding, Change)
_Run = Callable[[Callable[[Side], None]], Rehearsal]

_MAX_ALIKE = 10
_OF_SLURM = ("slurm", "image")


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
    strict: bool = False,
    full_size: bool = False,
    trust: bool = False,
    upgrade: str | None = None,
    file: PathLike | None = None,
    engine: str | None = None,
    **options: Unpack[RehearsalKeywords],
) -> Rehearsal:
    """Boot a scale model of the site whose /etc/slurm is copied in `site`, and say what breaks.

    The options up to `assume` are those of `Cluster`'s `site` table. `jobs` are batch scripts to
    run as well, `job_options` go to every job, and `timeout` is in seconds for each. The old
    side, `against`, has `old_accounts` and `old_qos` where they are given. `requests` is a file of
    requests with their fates. With `strict`, a site is not ready if anything went unrehearsed.
    With `full_size`, every node runs once the model has. With `trust`, the site's scripts have
    SYS_ADMIN on the nodes, which is root on the engine's machine. Any others are `Cluster`'s.
    Raises SpecError if the input cannot be used.
    """
    if not timeout > 0:
        raise SpecError(f"timeout must be a positive number of seconds, not {timeout!r}")
    if not isinstance(trust, bool):
        raise SpecError(f"trust must be True or False, not {trust!r}")
    if upgrade is not None and slurm:
        raise SpecError("upgrade names both versions, and so excludes slurm")
    if against is None and (old_accounts or old_qos):
        raise SpecError("the old side's accounts and QOS need against, which names its folder")
    expected = read_expectations(Path(requests)) if requests is not None else None
    own = overlay(read_toml(file) if file else {}, resolve({"slurm": slurm, **options}, Path()))
    stored = own.pop("site").model_dump() if "site" in own else {}
    given = {"path": site, "max_nodes": max_nodes, "include": include, "assume": assume}
    given |= {"accounts": accounts, "qos": qos}
    table = stored | {key: value for key, value in given.items() if value is not None}
    run_options = RunOptions(
        site_options.parse(table, Path()),
        own,
        engine,
        {os.fspath(path): read_limited(Path(path), os.fspath(path)) for path in _listed(jobs)},
        _listed(job_options),
        timeout,
        trust=trust,
    )
    if trust and real_features.CGROUPS in run_options.site.assume:
        raise SpecError("trust gives the nodes cgroups, and assume turns them off: give only one")
    today = run_options
    if upgrade is not None:
        today, run_options = (replace(run_options, cluster=each) for each in sides(upgrade, own))
    if against is not None:
        today = replace(today, site=old_options(run_options.site, against, old_accounts, old_qos))
    # Both folders are read, and both builds looked at, before anything starts.
    new, old = _read(run_options), _read(today)
    new_build, old_build = _look(run_options), _look(today)
    if new_build.release < old_build.release:
        raise SpecError(f"{upgrade} is no upgrade: it goes from {old_build} to {new_build}")
    for each in (new, old) if full_size else ():
        whole.check_room(each, run_options, new_build)

    report, found = _side_by_side(
        partial(_rehearse, new, run_options, new_build, full_size),
        None if against is None else partial(_rehearse, old, today, old_build, full_size),
        Side(old, old, today, _of_slurm(today)) if upgrade else None,
        expected,
        in_turn=full_size,
    )
    report = replace(
        _extended(report, found.checks, found.findings),
        adapted=(*report.adapted, *_tidied(found.unrehearsed)),
        changes=(*(found.changes or ()),),
        behaviour=(*found.behaviour,),
        requests=found.requests,
    )
    if upgrade is not None:
        untried = left_out(old)
        if full_size:
            untried.append(Change(MAIN, None, "the scale model is upgraded", "upgrading all nodes"))
        report = replace(
            report,
            upgraded_from=str(old_build),
            adapted=(*report.adapted, *untried),
            unrehearsed=(*report.unrehearsed, *unrehearsed(untried, (), ())),
        )
        report = _extended(report, *rehearse_transition(old, today, old_build, new_build))
    if strict:
        missed = "\n".join(report.unrehearsed)
        check = Check("strict", "failed" if missed else "passed", missed or "all was rehearsed")
        report = _extended(report, [check], [])
    return withhold(report, (new, run_options), (old, today))


def _side_by_side(
    new: _Run, old: _Run | None, unrun: Side | None, expected: Expectations | None, in_turn: bool
) -> tuple[Rehearsal, Study]:
    """Run the models and send the requests at once, as each mostly waits for Slurm.

    Without an `old` model, the old side is `unrun`. Large models run `in_turn`.
    """
    side, old_side = Future[Side](), Future[Side | None]()
    asked = parallel.aside(lambda: study(side.result(), old_side.result(), expected))
    before = parallel.aside(lambda: old(old_side.set_result) if old else old_side.set_result(unrun))
    try:
        if in_turn:
            before.result()
        report, earlier, found = new(side.set_result), before.result(), asked.result()
    except BaseException as error:
        side.cancel()
        old_side.cancel()
        # Ctrl-C does not wait for the others, whose containers go with the process at the latest.
        if isinstance(error, Exception):
            wait([before])
            wait([asked])
        raise
    report = _with_lua(report, found.of_scripts.get(side.result(), []))
    adapted = (*report.adapted, *found.unrehearsed)
    report = replace(report, unrehearsed=unrehearsed(adapted, report.checks, report.findings))
    if earlier and (other := old_side.result()):
        report = compare.compare(report, _with_lua(earlier, found.of_scripts.get(other, [])))
    return report, found


def _with_lua(report: Rehearsal, findings: list[Finding]) -> Rehearsal:
    """Add what the requests found, but for the errors that the model's jobs met as well."""
    known = {(each.file, each.line, each.severity) for each in report.findings}
    fresh = [each for each in findings if (each.file, each.line, each.severity) not in known]
    return _extended(report, [], fresh)


def _of_slurm(run_options: RunOptions) -> Spec:
    return make_spec({key: each for key, each in run_options.cluster.items() if key in _OF_SLURM})


def _look(run_options: RunOptions) -> Build:
    spec, engine = _of_slurm(run_options), discovery.connect(run_options.engine)
    build = provision.look(engine, spec, spec.source)
    # What this Slurm cannot do is no fault of the site's.
    make_plan(spec, {spec.source: build})
    return build


def _extended(report: Rehearsal, checks: list[Check], findings: list[Finding]) -> Rehearsal:
    checks = [replace(check, detail=_printable(check.detail)) for check in checks]
    faults = {*(check.outcome for check in checks), *(each.severity for each in findings)}
    return replace(
        report,
        ready=report.ready and not faults & {"failed", "error"},
        checks=(*report.checks, *checks),
        findings=tuple(_tidied([*report.findings, *findings])),
    )


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value)


def _read(run_options: RunOptions) -> Site:
    """Return the site, or raise for all that is wrong with the input rather than with the site."""
    site = read_site(run_options.site.path).masked()
    model.check_options(site, run_options.site, run_options.cluster)
    builds_of(make_spec(run_options.cluster), {})
    return site


def _rehearse(
    site: Site, run_options: RunOptions, build: Build, full_size: bool, tell: Callable[[Side], None]
) -> Rehearsal:
    """Rehearse one side, and `tell` what Slurm starts with as soon as that is known."""
    diagnosis = Diagnosis(site)
    diagnosis.add(*model.contain(site, run_options.site).findings, *_check_runtime(site))
    progress.phase(f"Slurm {build.release} reads {run_options.site.path} at its full size")
    with lone_controller(_of_slurm(run_options), run_options.engine) as bench:
        readable = validate.audit(diagnosis, bench, run_options.site, build)
    possible, changes = available(run_options, site, build)
    with contextlib.closing(ModelCluster(diagnosis, run_options, possible)) as stage:
        booted = readable and stage.boot()
        tell(Side(site, diagnosis.site, run_options, _of_slurm(run_options), booted))
        checks = [_start_check(booted, diagnosis.stops), *(stage.perform() if booted else [])]
    changes += stage.contained(site).changes
    if full_size and booted and stage.model:
        wide = whole.widened(run_options, diagnosis.site)
        changes += whole.left_out(site, wide, stage.model.nodes if stage.has_cgroups else ())
        progress.phase("booting every node")
        with contextlib.closing(
            ModelCluster(diagnosis, wide, possible - {real_features.CGROUPS})
        ) as stage:
            booted = stage.boot()
            again = [_start_check(booted, diagnosis.stops), *(stage.perform() if booted else [])]
        checks = whole.merged(checks, again, wide)
    changes += diagnosis.changes
    if stage.model:
        changes += stage.model.changes
        diagnosis.add(*stage.model.findings)
    findings = _folded(_tidied(diagnosis.findings))
    outcomes = [check.outcome for check in checks]
    ran = any(c.outcome == "passed" and c.name.startswith("partition ") for c in checks)
    if not ran and "error" not in (finding.severity for finding in findings):
        fix = "Open one, or give what the site's policy asks for with --job-option."
        findings.append(Finding("error", "slurm.conf", None, "no partition ran a job", fix))
    ready = "failed" not in outcomes and "error" not in (each.severity for each in findings)
    return Rehearsal(
        os.fspath(run_options.site.path),
        str(build.release),
        ready,
        tuple(findings),
        tuple(_tidied(changes)),
        tuple(replace(check, detail=secrets.redact(check.detail)) for check in checks),
        stage.model.nodes if booted and stage.model else (),
        len(Layout(site).nodes),
        build=str(build),
    )


def _start_check(booted: bool, set_aside: int) -> Check:
    if not booted:
        return Check("start", "failed", "Slurm does not start, so no job was tried")
    if set_aside:
        what = "a setting was" if set_aside == 1 else f"{set_aside} settings were"
        return Check("start", "failed", f"Slurm started only once {what} set aside")
    return Check("start", "passed", "slurmctld took the whole site, and the model came up")


def _check_runtime(site: Site) -> list[Finding]:
    name = "runtime.lua"
    if not site.folder.has(name):
        return []
    fix = f"`slurmbed check {name}` says more."
    found = Script.from_source(site.folder.read(name), name).check().findings
    return [
        Finding(
            "error" if each.severity == "error" else "warning", name, each.line, each.message, fix
        )
        for each in found
    ]


def _tidied(notes: Sequence[Note]) -> list[Note]:
    clean = dict.fromkeys(replace(note, message=_printable(note.message)) for note in notes)
    return sorted(clean, key=lambda note: (note.file != "slurm.conf", note.file, note.line or 1e9))


def _folded(findings: list[Finding]) -> list[Finding]:
    """Cut short a fault that is repeated on line after line, as in a generated list of nodes."""
    forms = [(each.file, re.sub(r"\d+", "", each.message)) for each in findings]
    total, seen = Counter(forms), Counter[tuple[str, str]]()
    kept = []
    for form, finding in zip(forms, findings, strict=True):
        seen[form] += 1
        if seen[form] == _MAX_ALIKE < total[form]:
            more = f" (and the like on {total[form] - _MAX_ALIKE} or more lines below)"
            kept.append(replace(finding, message=finding.message + more))
        elif seen[form] <= _MAX_ALIKE:
            kept.append(finding)
    return kept


def _printable(text: str) -> str:
    text = secrets.redact(text).encode(errors="replace").decode()
    return "".join(char if char.isprintable() or char in "\n\t" else "?" for char in text)
