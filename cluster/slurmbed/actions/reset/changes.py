"""What differs between Slurm at its boot and now, and the commands that undo it."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from slurmbed.live.slurm.survey import SlurmState
from slurmbed.slurm_text import records
from slurmbed.slurm_text.records import Fields

Argv = tuple[str, ...]

RECONFIGURE = ("scontrol", "reconfigure")

# The states that a node leaves by itself, once its jobs have ended and it has answered a ping.
_PASSING = {"ALLOCATED", "COMPLETING", "MIXED", "NOT_RESPONDING", "PLANNED", "UNKNOWN"}
_FROM_RESERVATIONS = {"MAINTENANCE", "MAINT", "RESERVED"}
_NODE_SETTINGS = (
    "AvailableFeatures ActiveFeatures Gres Weight Comment Extra CpuBind NodeAddr NodeHostName "
    "InstanceId InstanceType Topology"
)
_DERIVED = {"TotalCPUs", "TotalNodes", "TRES"}


@dataclass(frozen=True)
class Drift:
    """`remedies` are tried one after another. A `passing` change is waited out."""

    what: str
    remedies: Sequence[Argv] = ()
    passing: bool = False


def between(boot: SlurmState, now: SlurmState, misfits: Container[str]) -> list[Drift]:
    """Return the changes in the order to undo them: a job holds its reservation, and so on.

    `misfits` are the nodes that may have less hardware than slurm.conf says.
    """
    changes = []
    # First, since ending a job or resuming a node can fire a trigger.
    for trigger in sorted(now.triggers - boot.triggers):
        changes.append(Drift(f"trigger {trigger}", [("strigger", "--clear", f"--id={trigger}")]))
    for uid in sorted(now.crontabs):
        changes.append(Drift(f"the crontab of user {uid}", [("scrontab", "-r", "-u", uid)]))
    if now.jobs:
        listed = ", ".join(f"job {job} is {state}" for job, state in sorted(now.jobs)[:5])
        live = sorted({job for job, state in now.jobs if state != "COMPLETING"})
        cancel = [("scancel", "--quiet", *live)] if live else []
        return [*changes, Drift(listed, cancel, passing=True)]
    for name in now.reservations:
        changes.append(Drift(f"reservation {name}", [_delete("ReservationName", name)]))
    changes += [*_partitions(boot, now), *_nodes(boot, now, misfits)]
    if keys := _differing(boot.config, now.config, [*boot.config, *now.config]):
        changes.append(Drift(f"{', '.join(keys)} changed", [RECONFIGURE]))
    return changes or list(_stale_reasons(boot, now))


def next_remedies(changes: Sequence[Drift], tried: Container[Argv]) -> list[Argv]:
    """Return each change's first remedy that has not been tried. A job can be requeued, so the
    remedy of a passing change is never spent.
    """
    untried = ([r for r in drift.remedies if drift.passing or r not in tried] for drift in changes)
    return list(dict.fromkeys(remedies[0] for remedies in untried if remedies))


def _partitions(boot: SlurmState, now: SlurmState) -> Iterator[Drift]:
    for name in now.partitions.keys() - boot.partitions.keys():
        yield Drift(f"partition {name} was added", [_delete("PartitionName", name)])
    for name, before in boot.partitions.items():
        if (after := now.partitions.get(name)) is None:
            yield Drift(f"partition {name} was deleted", [RECONFIGURE])
        elif keys := _differing(before, after, [k for k in (*before, *after) if k not in _DERIVED]):
            update = _update("PartitionName", name, before, keys)
            yield Drift(f"partition {name} has another {', '.join(keys)}", [update, RECONFIGURE])


def _nodes(boot: SlurmState, now: SlurmState, misfits: Container[str]) -> Iterator[Drift]:
    for name in now.nodes.keys() - boot.nodes.keys():
        yield Drift(f"node {name} was added", [_delete("NodeName", name)])
    for name, before in boot.nodes.items():
        if (after := now.nodes.get(name)) is None:
            yield Drift(f"node {name} was deleted", [RECONFIGURE])
            continue
        if keys := _differing(before, after, _NODE_SETTINGS.split()):
            update = _update("NodeName", name, before, keys)
            yield Drift(f"node {name} has another {', '.join(keys)}", [update, RECONFIGURE])
        # Slurm refused such a node at the boot too, if only after the survey.
        if not (name in misfits and "INVALID_REG" in _flags(after)):
            yield from _node_state(name, before, after)


def _node_state(name: str, before: Fields, after: Fields) -> Iterator[Drift]:
    # The boot's survey is older than the node's registration.
    wanted = _flags(before) - _PASSING
    flags, what = _flags(after), f"node {name} is {after['State']}"
    update = ("scontrol", "update", f"NodeName={name}")
    reason = f"Reason={_reason(before) or 'slurm.conf'}"
    if flags - _PASSING - _FROM_RESERVATIONS - wanted:
        # After RESUME a node counts as silent until the next ping, a second away.
        yield Drift(what, [(*update, "State=IDLE"), (*update, "State=RESUME")])
    elif missing := sorted(wanted - flags):
        yield Drift(what, [(*update, f"State={flag}", reason) for flag in missing])
    elif wanted and _reason(before) and _reason(before) != _reason(after):
        yield Drift(f"node {name} has another reason", [(*update, reason)])
    # A node that boots in any other state may never answer.
    elif flags - wanted and wanted <= {"DRAIN", "FAIL"}:
        yield Drift(what, passing=True)


def _stale_reasons(boot: SlurmState, now: SlurmState) -> Iterator[Drift]:
    """Without accounting, Slurm 24.11 clears the reason of a node only as it gives it a job."""
    by_partition = defaultdict(list)
    for name, node in now.nodes.items():
        if _reason(node) and not _flags(node) and not _reason(boot.nodes[name]):
            by_partition[node.get("Partitions", "").partition(",")[0]].append(name)
    for partition, names in by_partition.items():
        where = (f"--partition={partition}", f"--nodelist={','.join(names)}")
        # A variable, as a Slurm without the bridge would refuse the option.
        salloc = ("env", "SALLOC_RUNTIME=none", "salloc")
        allocate = (*salloc, "--immediate=5", "--job-name=reset", *where, "true")
        yield Drift(f"node {names[0]} keeps its reason", [allocate])


def _reason(node: Fields) -> str:
    return re.sub(r" \[\S+@\S+\]$", "", node.get("Reason", ""))


def _flags(node: Fields) -> set[str]:
    return set(node["State"].replace("*", "+NOT_RESPONDING").split("+")) - {"IDLE"}


def _differing(before: Fields, after: Fields, keys: Sequence[str]) -> list[str]:
    return [key for key in dict.fromkeys(keys) if _value(before, key) != _value(after, key)]


def _value(fields: Fields, key: str) -> str:
    # A node's registration adds the sockets to its GRES.
    return re.sub(r"\(S:[^)]*\)", "", fields.get(key, ""))


def _update(kind: str, name: str, before: Fields, keys: Sequence[str]) -> Argv:
    values = {key: records.value(_value(before, key)) for key in keys}
    return ("scontrol", "update", f"{kind}={name}", *map("=".join, values.items()))


def _delete(kind: str, name: str) -> Argv:
    return ("scontrol", "delete", f"{kind}={name}")
