"""Whether a plan can work on an engine, and with the plugins that its images really have."""

from collections.abc import Mapping
from typing import Any

from slurmbed.base.errors import SpecError
from slurmbed.model.build import Build
from slurmbed.model.plan import cgroup_conf
from slurmbed.model.plan.engine_info import EngineInfo
from slurmbed.model.plan.model import Plan
from slurmbed_images.protocol import CONF_DIR

# The kinds of plugin that a build may lack, by the keys that choose them.
_KINDS = {
    "acctgatherinterconnecttype": "acct_gather_interconnect",
    "acctgatherprofiletype": "acct_gather_profile",
    "burstbuffertype": "burst_buffer",
    "clifilterplugins": "cli_filter",
    "jobacctgathertype": "jobacct_gather",
    "jobcomptype": "jobcomp",
    "jobsubmitplugins": "job_submit",
    "mcsplugin": "mcs",
    "mpidefault": "mpi",
    "nodefeaturesplugins": "node_features",
    "proctracktype": "proctrack",
    "taskplugin": "task",
    "tlstype": "tls",
}


def named_plugins(plan: Plan) -> dict[str, str]:
    """Return the plugins in the user's conf, as their files' names, each with its setting."""
    spec, named = plan.spec, {}
    # Any of these may add a plugin, and a site's own mistakes are for Slurm to judge.
    if spec.image.apt or spec.image.run or spec.image.copy or spec.mounts or not spec.defaults:
        return {}
    if spec.lines("PluginDir") or any(name.endswith(".so") for name in spec.files):
        return {}
    for key, values in spec.conf.items():
        for item in ",".join(values).split(",") if key.lower() in _KINDS else ():
            name = item.strip(' "').rpartition("/")[2]
            if name not in ("", "none") and not item.strip().startswith("-"):
                named[f"{_KINDS[key.lower()]}_{name}"] = f"{key}={item.strip()}"
    return named


def check_plugins(plan: Plan, build: Build) -> None:
    for name, setting in named_plugins(plan).items():
        if name not in build.plugins:
            raise SpecError(
                f"conf sets {setting}, but Slurm {build} has no {name}.so that can be loaded. "
                "If a package has it, add that to image.apt"
            )


def without_cgroups(info: Mapping[str, Any]) -> str | None:
    """Say why an engine cannot give any node cgroups. `info` is what it says of itself."""
    if EngineInfo.of(info).maps_users:
        return (
            "the root of this engine's containers is not the machine's, who alone may set limits. "
            "Use an engine that is neither rootless nor has userns-remap"
        )
    if not (info.get("MemoryLimit") and info.get("CPUSet")):
        return (
            "the engine's kernel lacks the memory or the cpuset controller. "
            "Boot it with cgroup_enable=memory cgroup_enable=cpuset"
        )
    return None


def check_cgroups(plan: Plan, info: Mapping[str, Any], build: Build) -> None:
    problem = None
    version = f"v{info.get('CgroupVersion', 1)}"
    controller = plan.hosts[plan.spec.controller]
    asked = cgroup_conf.value(
        controller.files[f"{CONF_DIR}/{cgroup_conf.NAME}"].content, "CgroupPlugin"
    )
    if lack := without_cgroups(info):
        problem = lack
    elif asked not in ("", "autodetect", f"cgroup/{version}"):
        problem = (
            f"cgroup.conf sets CgroupPlugin={asked}, but the engine has cgroup {version}. "
            "Leave that line out, and Slurm chooses"
        )
    elif f"cgroup_{version}" not in build.plugins:
        problem = (
            f"the engine has cgroup {version}, and Slurm {build} has no plugin for that. Use "
            "a build that has it (cgroup/v2 needs the headers of dbus and eBPF), or another engine"
        )
    elif EngineInfo.of(info).selinux and not plan.spec.has("cgroups"):
        problem = (
            "SELinux keeps a container from managing cgroups. The feature cgroups lifts that, "
            "and so does `rehearse --trust`"
        )
    if problem:
        raise SpecError(f"the feature {plan.spec.cgroup_feature} cannot work here: {problem}")
