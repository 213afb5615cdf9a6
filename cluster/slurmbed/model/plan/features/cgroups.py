"""Slurm's own cgroup plugins, on nodes with SYS_ADMIN, which devices and containers need."""

import re
from collections.abc import Sequence

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft
from slurmbed.model.spec.nodes import MAX_CONTAINERS
from slurmbed_images.files import File
from slurmbed_images.protocol import Variable

_CONSTRAINED = ("Cores", "RAMSpace", "SwapSpace", "Devices")
_CRUN, _NAME = "crun --root=/run/user/%u/crun", "%n.%j.%s.%t"
_OCI = f"""RunTimeRun="{_CRUN} --cgroup-manager=disabled run --bundle=%b {_NAME}"
RunTimeKill="{_CRUN} kill {_NAME} TERM"
RunTimeQuery="{_CRUN} state {_NAME}"
RunTimeDelete="{_CRUN} delete --force {_NAME}"
"""
_PRIVATE_FOLDERS = "BasePath=/var/spool/slurm-jobs\nAutoBasePath=true\n"


def add(draft: Draft) -> None:
    conf = draft.conf
    use_plugins(draft, "cgroups", _CONSTRAINED)
    for host in draft.with_role("node"):
        if Variable.DEVICES in host.env:
            host.daemons.append("devices")
    _offer(draft, "oci.conf", _OCI)
    if re.search("tmpfs", conf.get("JobContainerType") or conf.get("NamespaceType") or ""):
        conf.default("PrologFlags", "Contain")
        _offer(draft, "job_container.conf", _PRIVATE_FOLDERS)
        if draft.spec.has("mpi") and draft.all_have("pmix"):
            # slurmstepd writes these files, and stays outside the job's /tmp.
            _offer(draft, "mpi.conf", "PMIxCliTmpDirBase=/var/tmp\n")


def use_plugins(draft: Draft, feature: str, constrained: Sequence[str]) -> None:
    """Choose the cgroup plugins, and a cgroup.conf with a `Constrain` line for each kind."""
    conf = draft.conf
    if draft.light:
        raise SpecError(
            f"the feature {feature} needs a container for each node, so no node can be light: "
            f"give light=False, and at most {MAX_CONTAINERS} nodes"
        )
    for host in draft.with_role("node"):
        host.env[Variable.CGROUPS] = "1"
    conf.default("ProctrackType", "proctrack/cgroup")
    conf.default("TaskPlugin", "task/cgroup,task/affinity")
    conf.default("JobAcctGatherType", "jobacct_gather/cgroup")

    # Slurm refuses to enforce memory in two ways at once.
    polled = "overmemorykill" in (conf.get("JobAcctGatherParams") or "").lower()
    kinds = [kind for kind in constrained if not (polled and kind.endswith("Space"))]
    _offer(draft, "cgroup.conf", "".join(f"Constrain{kind}=yes\n" for kind in kinds))


def _offer(draft: Draft, name: str, text: str) -> None:
    if not draft.has_users_file(name):
        draft.conf_files[name] = File(text.encode())
