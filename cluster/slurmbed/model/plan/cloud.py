"""Which nodes Slurm may power down, read from the settings as Slurm reads them."""

import contextlib
import re
from collections.abc import Mapping

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import NodeGroup, Partition, expand
from slurmbed_images.protocol import Variable

_NEVER = ("-1", "INFINITE", "UNLIMITED", "NONE")


def switched(plan: Plan) -> list[str]:
    """Return the hosts that Slurm switches on and off."""
    return plan.named("node") if "power" in plan.spec.features else []


def starts_off(host: HostPlan) -> bool:
    """A carrier runs from the start, whatever its nodes do."""
    return Variable.CLOUD in host.env and not host.carries


def check(draft: Draft) -> None:
    """Refuse power saving that nothing would carry out, and the feature without power saving."""
    spec, conf = draft.spec, draft.conf
    saves = has_own_suspend_time(spec) or _passes(conf.get("SuspendTime") or "")
    if "power" in spec.features:
        if not saves:
            raise SpecError("the feature power needs a SuspendTime, or Slurm powers no node up")
    elif saves and conf.get("ResumeProgram") and conf.get("SuspendProgram"):
        raise SpecError(
            "SuspendTime turns power saving on, but a suspended node would never boot again: "
            'add features=["power"], which stops and starts the hosts'
        )


def has_own_suspend_time(spec: Spec) -> bool:
    """Say whether a partition or a node turns power saving on for itself."""
    lines: list[Partition | NodeGroup] = [*spec.partitions, *spec.nodes]
    return any(_passes(_setting(line.conf, "SuspendTime")) for line in lines)


def _passes(time: str) -> bool:
    return time.upper() not in ("", *_NEVER)


def powered_down(draft: Draft) -> set[str]:
    """Return the nodes that start powered down."""
    spec = draft.spec
    if "power" not in spec.features:
        return set()
    groups = {name: group for group, names in spec.named_groups for name in names}
    states = {name: _setting(group.conf, "State").upper() for name, group in groups.items()}
    if chosen := {name for name, state in states.items() if state == "CLOUD"}:
        return {name for name in chosen if not groups[name].dynamic}

    # In `n[1-4]:2` Slurm spares any two that happen to be up.
    listed = re.sub(r".*:\d+", "", draft.conf.get("SuspendExcNodes") or "")
    spared = _members(spec, groups, listed)
    parts = (draft.conf.get("SuspendExcParts") or "").split(",")
    # One that only partitions set holds for no other node.
    default = draft.conf.get("SuspendTime") or ("-1" if has_own_suspend_time(spec) else "")
    times = {name: [_setting(group.conf, "SuspendTime")] for name, group in groups.items()}
    for partition in spec.partitions or (Partition(name="debug"),):
        for name in _members(spec, groups, partition.nodes):
            times[name].append(_setting(partition.conf, "SuspendTime"))
            if partition.name in parts:
                spared.add(name)
    for name, given in times.items():
        if any(time.upper() in _NEVER for time in [*filter(None, given)] or [default]):
            spared.add(name)
    return {name for name in groups.keys() - spared if not (states[name] or groups[name].dynamic)}


def _members(spec: Spec, groups: Mapping[str, NodeGroup], text: str) -> set[str]:
    """Return the nodes in a list of host ranges and node sets. Slurm judges what is neither."""
    words = _words(text)
    for line in spec.lines("NodeSet"):
        if line.partition(" ")[0] in words:
            own = dict(re.findall(r"(\w+)=(\S+)", line))
            words |= _words(_setting(own, "Nodes"))
            words |= {
                n for n, group in groups.items() if _setting(own, "Feature") in group.features
            }
    return set(groups) if words & {"ALL", "all"} else words & set(groups)


def _words(text: str) -> set[str]:
    with contextlib.suppress(ValueError):
        return set(expand(text.strip(",")))
    return set(text.split(","))


def _setting(line: Mapping[str, str], key: str) -> str:
    return next((value for name, value in line.items() if name.lower() == key.lower()), "")
