"""Add the upgrade of a site's data to its rehearsal."""

from dataclasses import replace

from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.real_data.convert import SiteData, convert
from slurmbed.sites.rehearse.site_run import SiteRun, extended


def with_conversion(report: Rehearsal, data: SiteData, old: SiteRun, new: SiteRun) -> Rehearsal:
    if not new.build.release.understands(old.build.release):
        why = f"Slurm {new.build.release} cannot read what {old.build.release} has stored"
    elif not (old.side.starts and new.side.starts):
        why = "Slurm does not start"
    else:
        result = convert(data, old.side, new.side)
        return replace(extended(report, result.checks, result.findings), conversion=result.figures)
    return extended(report, [Check("upgrade of data", "skipped", why, doubt="untried")], [])
