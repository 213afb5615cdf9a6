"""The settings with which a cluster would hang, drain its nodes, or report made-up figures."""

import re
from collections.abc import Iterator

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import cgroup_conf
from slurmbed.model.plan.draft import Draft
from slurmbed.model.spec.nodes import expand

_HARDWARE = "it reads hardware that a container does not have"
# For some keys, the items that are refused: always, or without one of some features.
_ALWAYS = [
    ("AcctGatherEnergyType", "gpu|ibmaem|ipmi|pm_counters|rapl|xcc", _HARDWARE),
    ("AcctGatherFilesystemType", "lustre", _HARDWARE),
    ("AcctGatherInterconnectType AcctGatherInfinibandType", "ofed", _HARDWARE),
    ("BurstBufferType", "datawarp", _HARDWARE),
    ("NodeFeaturesPlugins", "knl_cray|knl_generic", _HARDWARE),
    ("SwitchType", "cray_aries|hpe_slingshot|nvidia_imex", _HARDWARE),
    ("JobCompType", "mysql", "no database is within slurmctld's reach"),
    ("CommunicationParameters", "disableipv4", "hosts have IPv4 alone"),
    ("AuthInfo", r"socket=(?!(/var)?/run/munge/munge\.socket\.2$).*", "munged is at its default"),
]
_WITHOUT = [
    ("ProctrackType TaskPlugin JobAcctGatherType", "cgroup", "cgroups limits"),
    ("JobContainerType NamespaceType", "tmpfs|linux", "cgroups"),
    ("TaskPluginParam", "oomkillstep", "cgroups limits"),
    ("AccountingStorageType", "slurmdbd", "accounting"),
]
# Slurm waits a minute for one of these files, or boots and then fails every command.
_FILES = [
    ("TopologyPlugin", "tree|block", "topology.conf topology.yaml"),
    ("NodeFeaturesPlugins", "helpers", "helpers.conf"),
    ("CliFilterPlugins", "lua", "cli_filter.lua"),
    ("JobSubmitPlugins", "lua", "job_submit.lua"),
    ("JobCompType", "lua", "jobcomp.lua"),
    ("BurstBufferType", "lua", "burst_buffer.lua"),
]


def check(draft: Draft) -> None:
    spec = draft.spec
    for keys, items, reason in _ALWAYS:
        for setting in _given(draft, keys, items):
            raise SpecError(f"conf sets {setting}, which cannot work in a cluster: {reason}")
    for keys, items, features in _WITHOUT:
        for setting in () if any(map(spec.has, features.split())) else _given(draft, keys, items):
            either = " or ".join(f'["{feature}"]' for feature in features.split())
            raise SpecError(f"conf sets {setting}, which needs features={either}")
    if any(_given(draft, "ProctrackType", "linuxproc")):
        for setting in _given(draft, "PrologFlags", "x11"):
            raise SpecError(f"conf sets {setting}, which needs {cgroup_conf.HINT}")
    # An image can bring a file, and a site's own omissions are for Slurm to judge.
    if spec.defaults and not (spec.image.copy or spec.image.run):
        for keys, items, names in _FILES:
            if not any(map(draft.has_users_file, names.split())):
                for setting in _given(draft, keys, items):
                    raise SpecError(f"conf sets {setting}, but files has no {names.split()[0]}")
    _check_addresses(draft)


def _given(draft: Draft, keys: str, items: str) -> Iterator[str]:
    for key in keys.split():
        for item in (draft.conf.get(key) or "").split(","):
            if re.fullmatch(rf"(\w+/)?({items})", item.strip(' "'), re.IGNORECASE):
                yield f"{key}={item.strip()}"


def _check_addresses(draft: Draft) -> None:
    for group, names in draft.spec.named_groups:
        for key, value in group.conf.items():
            if key.lower() in ("nodeaddr", "nodehostname") and _hosts(value) != names:
                raise SpecError(
                    f"the conf of {names[0]} sets {key}={value}, "
                    "but a node's host has the node's own name, and an address of slurmbed's"
                )


def _hosts(value: str) -> list[str]:
    try:
        return expand(value)
    except ValueError:
        return []
