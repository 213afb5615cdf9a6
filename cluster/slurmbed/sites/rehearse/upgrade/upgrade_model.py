"""Boot a site's model on the version that it runs today, and upgrade it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from slurmbed.base import progress
from slurmbed.model.build import Build
from slurmbed.model.plan.versions import leap
from slurmbed.model.site import model, real_features
from slurmbed.model.site.islands import Islands
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.sides import SiteRunOptions
from slurmbed.sites.rehearse.checks import Check, unrehearsed
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.probing.model_cluster import ModelCluster
from slurmbed.sites.rehearse.probing.partitions import PartitionProbes, hosts
from slurmbed.sites.rehearse.probing.probe_jobs import ProbeJobs
from slurmbed.sites.rehearse.site_run import SiteRun, extended
from slurmbed.sites.rehearse.upgrade.upgrade_steps import Sender, rehearse_upgrade, spanning

_GIVE_OPTIONS = "Give what the site asks of such a job with --job-option."


def with_upgrade(report: Rehearsal, old: SiteRun, new: Build) -> Rehearsal:
    """Add to a report how the upgrade from `old` went, and what its own model did without."""
    used = real_features.used(old.site) - {real_features.AUTH}
    if old.site.value("authtype").endswith("slurm"):
        used.add("auth/slurm")
    untried = [
        Change(MAIN, None, f"the upgrade runs without {name}", f"upgrading with {name}")
        for name in sorted(used)
    ]
    if old.every_node:
        untried.append(Change(MAIN, None, "the scale model is upgraded", "upgrading all nodes"))
    checks, findings = _upgrade(old, new)
    return replace(
        extended(report, checks, findings),
        upgraded_from=str(old.build),
        adapted=(*report.adapted, *untried),
        unrehearsed=(*report.unrehearsed, *unrehearsed(untried, (), findings)),
    )


def _upgrade(old: SiteRun, new: Build) -> tuple[list[Check], list[Finding]]:
    release, options = old.build.release, old.options

    def impossible(why: str) -> tuple[list[Check], list[Finding]]:
        return [Check("upgrade", "failed", f"on Slurm {release}, {why}")], []

    if too_far := leap(release, new.release):
        fix = "Rehearse and make each of those upgrades in turn."
        return [Check("upgrade", "failed", too_far)], [Finding("error", MAIN, None, too_far, fix)]
    progress.phase(f"booting the model on Slurm {release}, to upgrade it")
    diagnosis = Diagnosis(old.site)
    with closing(ModelCluster(diagnosis, _with_pair(options, old.site))) as cluster:
        if not cluster.boot() or diagnosis.stops:
            errors = [str(found) for found in diagnosis.findings if found.severity == "error"]
            return impossible("; ".join(["the site does not start", *errors[:3]]))
        handle = cluster.handle
        assert handle and cluster.model
        jobs = ProbeJobs(handle, old.site, options)
        jobs.make_folders()
        probes = PartitionProbes(jobs, old.site, cluster.model, options)
        tried, pair = _enter(probes, jobs)
        if stalled := next((check for check in tried if check.doubt), None):
            return [replace(stalled, name="upgrade")], []
        if not probes.open and any(check.outcome == "failed" for check in tried):
            return impossible("no partition runs a job")
        if not probes.open:
            why = f"on Slurm {release}, no partition took a job"
            return [Check("upgrade", "skipped", why)], [_doubt("the upgrade", why, _GIVE_OPTIONS)]
        # By the id of its image, as a release's name does not tell of the user's packages.
        handle.deployment.containers.learn(new.image, new)
        way = probes.open[-1]
        sender = Sender(way.options, way.access.on, way.access.user, pair, jobs.make_folders)
        checks, findings = rehearse_upgrade(handle, new.image, sender, options.timeout)
    if not pair and _pairs(cluster.model.site):
        findings += _without_pair(tried, options.site.max_nodes)
    return checks, findings


def _pairs(site: Site) -> list[list[str]]:
    """Return for each partition two nodes that one job may have, the default partition's first."""
    layout, islands = site.layout, Islands(site)
    pairs = []
    for name in sorted(layout.partitions, key=lambda name: name != layout.default_partition):
        partition = layout.partitions[name]
        if partition.number("maxnodes", 2) > 1 and partition.value("state").lower() in ("", "up"):
            members = (node for node in layout.members[name] if node not in layout.unusable)
            pairs.append(islands.largest(name, members)[:2])
    return [pair for pair in pairs if pair[1:]]


def _with_pair(options: SiteRunOptions, site: Site) -> SiteRunOptions:
    """Return the options of a model that has two nodes for one job, if the budget allows."""
    if options.site.max_nodes < 2:
        return options
    pairs = _pairs(model.contain(site, options.site).site)
    include = (*options.site.include, *next(iter(pairs), ()))
    return replace(options, site=options.site.model_copy(update={"include": include}))


def _enter(probes: PartitionProbes, jobs: ProbeJobs) -> tuple[list[Check], list[str]]:
    """Open partitions until one runs a step on two nodes. Return the checks, and those nodes."""
    tried: list[Check] = []

    def span(pair: Sequence[str]) -> str:
        return hosts(jobs.tasks(probes.open[-1], 2, *spanning(pair), "--ntasks-per-node=1"))

    for access in sorted(probes.in_order(), key=lambda a: (not probes.pair(a), a.privileged)):
        pair, count = probes.pair(access), len(probes.open)
        if not pair and probes.open:
            break
        tried.append(probes.check(access)[0])
        if pair and len(probes.open) > count:
            tried.append(probes.stalls.check("a step on two nodes", partial(span, pair)))
            if tried[-1].outcome == "passed":
                return tried, pair
    return tried, []


def _without_pair(tried: Sequence[Check], budget: int) -> list[Finding]:
    """Return the doubt that no step spanned two versions, unless the site's limits forbid that."""
    steps = [check for check in tried if check.kind != "partition"]
    if steps and all(check.cause == "limit" for check in steps):
        return []
    why, fix = "the model has no two nodes for one job", "Name two of one partition with --node."
    if budget < 2:
        fix = "Raise --max-nodes to 2."
    elif refused := next((check for check in (*steps, *tried) if check.cause), None):
        why, fix = f"{refused.name}: {refused.detail}", _GIVE_OPTIONS
    return [_doubt("a step on mixed versions", why, fix)]


def _doubt(what: str, why: str, fix: str) -> Finding:
    subject = f"{what} was not tried"
    return Finding("warning", MAIN, None, f"{subject}: {why}", fix, untried=True).in_doubt(subject)
