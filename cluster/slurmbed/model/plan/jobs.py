"""A log of ended jobs, which answers for those that slurmctld has purged."""

from slurmbed.model.plan.draft import Draft
from slurmbed_images.protocol import Shared

COMPLETION_LOG = f"{Shared.STATE}/completed.log"


def add(draft: Draft) -> None:
    conf = draft.conf
    kind = conf.get("JobCompType") or "filetxt"
    if draft.spec.defaults and kind.endswith("filetxt") and not conf.get("JobCompLoc"):
        conf.default("JobCompType", "jobcomp/filetxt")
        conf.default("JobCompLoc", COMPLETION_LOG)
