"""Boot a site's model on the version that it runs today, and upgrade it."""

import contextlib

from slurmbed.base import progress
from slurmbed.model.build import Build
from slurmbed.model.plan.versions import leap
from slurmbed.model.site import real_features
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.sides import RunOptions
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.diagnosis import Diagnosis
from slurmbed.sites.rehearse.model_cluster import ModelCluster
from slurmbed.sites.rehearse.probes import Workload
from slurmbed.sites.rehearse.rolling import rehearse_upgrade


def left_out(site: Site) -> list[Change]:
    """Return what the upgrade's own model does without, though the site has it."""
    used = real_features.used(site) - {real_features.AUTH}
    used |= {"auth/slurm"} if site.value("authtype").endswith("slurm") else set()
    return [
        Change(MAIN, None, f"the upgrade runs without {name}", f"upgrading with {name}")
        for name in sorted(used)
    ]


def rehearse_transition(
    site: Site, run_options: RunOptions, old: Build, new: Build
) -> tuple[list[Check], list[Finding]]:
    """Return the checks and findings of an upgrade from the Slurm that `run_options` names."""

    def impossible(why: str) -> tuple[list[Check], list[Finding]]:
        return [Check("upgrade", "failed", f"on Slurm {old.release}, {why}")], []

    if too_far := leap(old.release, new.release):
        fix = "Rehearse and make each of those upgrades in turn."
        return [Check("upgrade", "failed", too_far)], [Finding("error", MAIN, None, too_far, fix)]
    progress.phase(f"booting the model on Slurm {old.release}, to upgrade it")
    diagnosis = Diagnosis(site)
    with contextlib.closing(ModelCluster(diagnosis, run_options)) as stage:
        if not stage.boot() or diagnosis.stops:
            errors = [str(each) for each in diagnosis.findings if each.severity == "error"]
            return impossible("; ".join(["the site does not start", *errors[:3]]))
        assert stage.handle and stage.model
        workload = Workload(
            stage.handle, site, stage.model, run_options.job_options, run_options.timeout
        )
        # The workload's first jobs find a way into a partition.
        entry = next((workload.entries[0] for _ in workload.checks() if workload.entries), None)
        if entry is None:
            return impossible("no partition runs a job")
        # By the id of its image, as a release's name does not tell of the user's packages.
        stage.handle.deployment.containers.learn(new.image, new)
        return rehearse_upgrade(
            stage.handle,
            new.image,
            entry.options,
            on=entry.access.on,
            timeout=run_options.timeout,
        )
