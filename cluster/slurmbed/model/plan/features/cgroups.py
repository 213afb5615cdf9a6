"""Slurm's own cgroup plugins, on nodes that may manage the cgroups below their containers' own."""

import re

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
    if draft.light:
        raise SpecError(
            "the feature cgroups needs a container for each node, so no node can be light: "
            f"give light=False, and at most {MAX_CONTAINERS} nodes"
        )
    for host in draft.with_role("node"):
        host.env[Variable.CGROUPS] = "1"
        if Variable.DEVICES in host.env:
            host.daemons.append("devices")
    conf.default("ProctrackType", "proctrack/cgroup")
    conf.default("TaskPlugin", "task/cgroup,task/affinity")
    conf.default("JobAcctGatherType", "jobacct_gather/cgroup")

    # Slurm refuses to enforce memory in two ways at once.
    polled = "overmemorykill" in (conf.get("JobAcctGatherParams") or "").lower()
    kinds = [kind for kind in _CONSTRAINED if not (polled and kind.endswith("Space"))]
    offered = {"cgroup.conf": "".join(f"Constrain{kind}=yes\n" for kind in kinds), "oci.conf": _OCI}
    if re.search("tmpfs", conf.get("JobContainerType") or conf.get("NamespaceType") or ""):
        conf.default("PrologFlags", "Contain")
        offered["job_container.conf"] = _PRIVATE_FOLDERS
        if draft.spec.has("mpi") and draft.all_have("pmix"):
            # slurmstepd writes these files, and stays outside the job's /tmp.
            offered["mpi.conf"] = "PMIxCliTmpDirBase=/var/tmp\n"
    for name, text in offered.items():
        if not draft.has_users_file(name):
            draft.conf_files[name] = File(text.encode())
