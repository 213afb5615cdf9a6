"""Slurm's cgroup plugins as far as they work without SYS_ADMIN: memory, cores and processes."""

from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.features import cgroups
from slurmbed_images.protocol import Variable

# On cgroup v1, the others stay read-only. Above all that is `devices`.
_CONTROLLERS = ("cpuacct", "cpuset", "freezer", "memory")


def add(draft: Draft) -> None:
    if draft.spec.has("cgroups"):
        return
    cgroups.use_plugins(draft, "limits", ("Cores", "RAMSpace", "SwapSpace"))
    for host in draft.with_role("node"):
        host.env[Variable.MOUNTS] = " ".join(["cgroups", *_CONTROLLERS])
