"""The rehearsal of one site on one Slurm: have Slurm read it, boot its model, and run jobs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from slurmbed.base import progress
from slurmbed.check import Script
from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site import model, real_features
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.spec.options import make_spec
from slurmbed.report.finding import LUA_VERSIONS, Finding
from slurmbed.report.units import counted
from slurmbed.sites.controller.container import lone_controller
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest
from slurmbed.sites.rehearse.checks import Check, in_order
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.probing import full_size, obstacles, rounds
from slurmbed.sites.rehearse.probing.coverage import Coverage
from slurmbed.sites.rehearse.probing.model_cluster import ModelCluster, available
from slurmbed.sites.rehearse.validation.validate import validate

_MAX_ALIKE = 10


class SiteRun:
    """`boot` leaves the model up, even if it raises. `finish` or `close` removes it."""

    def __init__(self, site: Site, options: SiteRunOptions, every_node: bool) -> None:
        self.site, self.options, self.every_node = site, options, every_node
        own = options.cluster
        self.slurm = spec = make_spec({key: own[key] for key in ("slurm", "image") if key in own})
        self.build = provision.look(discovery.connect(options.engine), spec, spec.source)
        # What this Slurm cannot do is no fault of the site's.
        make_plan(spec, {spec.source: self.build})
        self.side = SiteUnderTest(site, site, options, spec)
        self._diagnosis = Diagnosis(site)
        self._real, notes = available(options, site, self.build)
        self._diagnosis.add(*notes)
        self._cluster, self._booted = ModelCluster(self._diagnosis, options, self._real), False

    def close(self) -> None:
        self._cluster.close()

    def boot(self) -> SiteUnderTest:
        """Return the site as Slurm runs it, once what stops Slurm has been set aside."""
        site, options, diagnosis = self.site, self.options, self._diagnosis
        diagnosis.add(*model.contain(site, options.site).findings, *_check_runtime(site))
        progress.phase(f"Slurm {self.build.release} reads {options.site.name} at its full size")
        with lone_controller(self.slurm, options.engine) as controller:
            readable = validate(diagnosis, controller, options.site, self.build)
        self._booted = readable and self._cluster.boot()
        self.side = replace(self.side, running=diagnosis.site, starts=self._booted)
        return self.side

    def finish(self) -> Rehearsal:
        """Run the probe jobs, if the model booted, and return the report."""
        site, diagnosis, booted = self.site, self._diagnosis, self._booted
        with closing(self._cluster) as cluster:
            known = cluster.perform(Coverage()) if booted else Coverage()
        changes = [*cluster.contained(site).changes]
        if booted and cluster.model and not self.every_node:
            known = rounds.run_further(cluster, known, self.options.site.max_nodes, diagnosis)
        checks = known.checks
        if booted and cluster.model and self.every_node:
            wide = full_size.widened(self.options, diagnosis.site)
            confined = cluster.model.nodes if cluster.has_cgroups else ()
            changes += full_size.left_out(site, wide, confined)
            progress.phase("booting every node")
            cluster = ModelCluster(diagnosis, wide, self._real - {real_features.CGROUPS})
            with closing(cluster):
                booted = cluster.boot()
                known = cluster.perform(Coverage()) if booted else Coverage()
            checks = full_size.merged(checks, known.checks, wide)
        checks = [self._start(booted), *checks]
        if cluster.model:
            diagnosis.add(*cluster.model.changes, *obstacles.findings(cluster.model))
        if cluster.model and booted:
            diagnosis.add(*rounds.untried(cluster.model, known))
        diagnosis.add(*_of_scripts(checks, self.options.jobs))
        findings = [*folded(in_order(diagnosis.findings))]
        ran = any(check.kind == "partition" and check.outcome == "passed" for check in checks)
        in_doubt = any(c.kind == "partition" and (c.cause or c.doubt) for c in checks)
        if not ran and not in_doubt and not any(found.severity == "error" for found in findings):
            findings.append(Finding("error", MAIN, None, "no partition ran a job", "Open one."))
        report = Rehearsal(
            self.options.site.name,
            str(self.build.release),
            adapted=in_order([*changes, *diagnosis.changes]),
            nodes=known.nodes,
            site_nodes=len(site.layout.nodes),
            build=str(self.build),
        )
        return extended(report, checks, findings)

    def _start(self, booted: bool) -> Check:
        if not booted:
            return Check("start", "failed", "Slurm does not start, so no job was tried", "start")
        if stops := self._diagnosis.stops:
            detail = f"Slurm started only with {counted(stops, 'setting')} set aside"
            return Check("start", "failed", detail, "start")
        return Check("start", "passed", "slurmctld took the whole site, and the model came up")


def extended(report: Rehearsal, checks: list[Check], findings: list[Finding]) -> Rehearsal:
    """Add checks and findings to a report."""
    return replace(
        report,
        checks=(*report.checks, *checks),
        findings=in_order([*report.findings, *findings]),
    )


def _of_scripts(checks: Iterable[Check], scripts: Iterable[str]) -> Iterator[Finding]:
    names = {f"job {name}": name for name in scripts}
    for check in checks:
        if check.name in names and check.outcome == "failed":
            message, fix = f"the job failed: {check.detail}", "Correct the job, or the site."
            yield Finding("error", names[check.name], None, message, fix)


def _check_runtime(site: Site) -> Iterator[Finding]:
    if site.folder.has(name := "runtime.lua"):
        fix = f"`slurmbed check {name}` says more."
        for found in Script.from_source(site.folder.read(name), name).check().findings:
            yield replace(found, fix=fix, rule="", lua=LUA_VERSIONS)


def folded(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Cut short a fault that is repeated on line after line, as in a generated list of nodes."""
    forms = {finding: (finding.file, re.sub(r"\d+", "", finding.message)) for finding in findings}
    total, seen = Counter(forms.values()), Counter[tuple[str, str]]()
    for finding, form in forms.items():
        seen[form] += 1
        if seen[form] == _MAX_ALIKE < total[form] and not finding.doubt:
            more = f" (and the like on {total[form] - _MAX_ALIKE} or more lines below)"
            # An accept file's entry must not cover those that are left out, however many they are.
            subject = finding.subject and finding.subject + more
            yield replace(finding, message=finding.message + more, subject=subject)
        elif seen[form] <= _MAX_ALIKE or finding.doubt:
            yield finding
