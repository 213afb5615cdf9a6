"""Boot a site's model on the version that it runs today, and upgrade it."""

from contextlib import closing
from dataclasses import replace

from slurmbed.base import progress
from slurmbed.model.build import Build
from slurmbed.model.plan.versions import leap
from slurmbed.model.site import real_features
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check, unrehearsed
from slurmbed.sites.rehearse.diagnosis import Diagnosis
from slurmbed.sites.rehearse.model_cluster import ModelCluster
from slurmbed.sites.rehearse.probes import Probes
from slurmbed.sites.rehearse.report import Rehearsal
from slurmbed.sites.rehearse.site_run import SiteRun, extended
from slurmbed.sites.rehearse.upgrade_steps import rehearse_upgrade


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
    return replace(
        extended(report, *_upgrade(old, new)),
        upgraded_from=str(old.build),
        adapted=(*report.adapted, *untried),
        unrehearsed=(*report.unrehearsed, *unrehearsed(untried, (), ())),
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
    with closing(ModelCluster(diagnosis, options)) as cluster:
        if not cluster.boot() or diagnosis.stops:
            errors = [str(found) for found in diagnosis.findings if found.severity == "error"]
            return impossible("; ".join(["the site does not start", *errors[:3]]))
        handle, timeout = cluster.handle, options.timeout
        assert handle and cluster.model
        probes = Probes(handle, old.site, cluster.model, options.job_options, timeout)
        if not (partition := probes.open_partition()):
            return impossible("no partition runs a job")
        # By the id of its image, as a release's name does not tell of the user's packages.
        handle.deployment.containers.learn(new.image, new)
        return rehearse_upgrade(handle, new.image, partition.options, partition.access.on, timeout)
