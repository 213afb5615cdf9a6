"""sudo with no password, for the cluster's users on every host."""

from slurmbed.model.plan import accounts
from slurmbed.model.plan.draft import Draft
from slurmbed_images.files import File

# A submit host may have no other way to find its controller.
_DEFAULTS = "Defaults env_keep += SLURM_CONF_SERVER\n"


def add(draft: Draft) -> None:
    draft.provide("sudo", "the feature sudo", "sudo")
    rules = (f'"{name}" ALL=(ALL:ALL) NOPASSWD: ALL\n' for name in accounts.uids(draft.spec))
    text = _DEFAULTS + "".join(rules)
    draft.common_files["/etc/sudoers.d/slurmbed"] = File(text.encode(), 0o440)
