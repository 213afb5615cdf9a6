"""Boot a site's model on the version that it runs today, and upgrade it."""

import contextlib

from slurmbed.api.rehearsal.inquiry import Inquiry
from slurmbed.api.rehearsal.report import Check
from slurmbed.api.rehearsal.rolling import rehearse_upgrade
from slurmbed.api.rehearsal.staging import Stage, Wishes
from slurmbed.api.rehearsal.workload import Workload
from slurmbed.base import progress
from slurmbed.model.build import Build
from slurmbed.model.plan.versions import leap
from slurmbed.model.site import means
from slurmbed.model.site.notes import Change, Finding
from slurmbed.model.site.reader import MAIN, Site


def left_out(site: Site) -> list[Change]:
    """Return what the upgrade's own model does without, though the site has it."""
    used = means.used(site) - {means.AUTH}
    used |= {"auth/slurm"} if site.value("authtype").endswith("slurm") else set()
    return [
        Change(MAIN, None, f"the upgrade runs without {name}", f"upgrading with {name}")
        for name in sorted(used)
    ]


def rehearse_transition(
    site: Site, wishes: Wishes, old: Build, new: Build
) -> tuple[list[Check], list[Finding]]:
    """Return the checks and findings of an upgrade from the Slurm that `wishes` names."""

    def impossible(why: str) -> tuple[list[Check], list[Finding]]:
        return [Check("upgrade", "failed", f"on Slurm {old.release}, {why}")], []

    if too_far := leap(old.release, new.release):
        fix = "Rehearse and make each of those upgrades in turn."
        return [Check("upgrade", "failed", too_far)], [Finding("error", MAIN, None, too_far, fix)]
    progress.phase(f"booting the model on Slurm {old.release}, to upgrade it")
    inquiry = Inquiry(site)
    with contextlib.closing(Stage(inquiry, wishes)) as stage:
        if not stage.boot() or inquiry.stops:
            errors = [str(each) for each in inquiry.findings if each.severity == "error"]
            return impossible("; ".join(["the site does not start", *errors[:3]]))
        assert stage.handle and stage.model
        workload = Workload(stage.handle, site, stage.model, wishes.job_options, wishes.timeout)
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
            timeout=wishes.timeout,
        )
