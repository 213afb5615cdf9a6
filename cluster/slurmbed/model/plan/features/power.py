"""Cloud nodes: Slurm's power saving starts and stops their containers."""

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import cloud
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import SLURM_UID
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR, OWN, Script

_PROGRAMS = {
    "ResumeProgram": Script.RESUME,
    "SuspendProgram": Script.SUSPEND,
    "ResumeFailProgram": Script.RESUME_FAIL,
}


def add(draft: Draft) -> None:
    spec, conf = draft.spec, draft.conf
    for key, ours in _PROGRAMS.items():
        if theirs := (conf.take(key) or "").strip('"'):
            if not theirs.startswith("/"):
                raise SpecError(f"{key}={theirs} must be a full path, such as {CONF_DIR}/{theirs}")
            # Ours, of the same name, starts what this names.
            path = f"{OWN}/power/{ours.rpartition('/')[2]}"
            draft.common_files[path] = File(theirs.encode(), 0o600, SLURM_UID)
        conf.default(key, ours)

    if not cloud.has_own_suspend_time(spec):
        conf.default("SuspendTime", 60)
    if draft.release.hides_cloud_nodes:
        conf.default("PrivateData", ",".join(filter(None, [conf.take("PrivateData"), "cloud"])))
    if spec.defaults:
        conf.default("SuspendTimeout", 5)
        conf.default("ResumeTimeout", 60 + spec.static_count)
        conf.default("SuspendRate", 0)
        conf.default("ResumeRate", 0)
        conf.default("SlurmctldParameters", "power_save_interval=1")
