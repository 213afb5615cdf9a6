"""A configuration as Slurm's own commands show it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from slurmbed.model.site.layout import Definition
from slurmbed.model.site.reader import Site
from slurmbed.model.site.scaling import general_settings
from slurmbed.slurm_text import records
from slurmbed.slurm_text.records import Fields

# An account, a user and a partition. An account's own association has neither of the last two.
Key = tuple[str, str, str]

_MORE_OF_QOS = (
    "format=Name,GrpJobsAccrue,MaxJobsAccruePU,MaxJobsAccruePA,MinPrioThreshold,LimitFactor"
)
ASSOCIATION_COLUMNS = (
    "Account,User,Partition,ParentName,Share,Priority,GrpJobs,GrpJobsAccrue,GrpTRES,"
    "GrpSubmit,GrpWall,GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxJobsAccrue,MaxTRES,MaxTRESPerNode,"
    "MaxSubmit,MaxWall,MaxTRESMins,MinPrioThreshold,QOS,DefaultQOS"
)
_SHOW = "sacctmgr", "-P", "show"
# The commands whose output `read` takes.
OF_CONTROLLER = {
    "config": ("scontrol", "show", "config"),
    "nodes": ("scontrol", "-ao", "show", "nodes"),
    "partitions": ("scontrol", "-ao", "show", "partitions"),
}
OF_DATABASE = {
    "qos": (*_SHOW, "qos"),
    "more_qos": (*_SHOW, "qos", _MORE_OF_QOS),
    "own": (*_SHOW, "associations", "woplimits", f"format={ASSOCIATION_COLUMNS}"),
    "inherited": (*_SHOW, "associations", f"format={ASSOCIATION_COLUMNS}"),
    "users": (*_SHOW, "users", "withcoord", "format=User,DefaultAccount,AdminLevel,Coordinators"),
}

_NODE_WORDS = (
    "CPUTot Boards Sockets CoresPerSocket ThreadsPerCore CoreSpecCount CPUSpecList RealMemory "
    "MemSpecLimit TmpDisk Weight AvailableFeatures Gres"
)
_OF_NODES = _NODE_WORDS.split()
# What a node's line can say that Slurm shows under another name.
_SHOWN_OF_NODES = ("cpus", "features", "socketsperboard", *map(str.lower, _OF_NODES))
_NO_SETTING = re.compile(r"BOOT_TIME|HASH_VAL|NEXT_JOB_ID|SLURM_CONF|SLURM_VERSION|.*\[\d+\]")


@dataclass(frozen=True)
class SiteState:
    """`own` has the limits set on each association, and `inherited` those in force there."""

    settings: Fields
    nodes: dict[str, Fields]
    partitions: dict[str, Fields]
    qos: dict[str, Fields]
    own: dict[Key, Fields]
    inherited: dict[Key, Fields]
    users: dict[str, Fields]
    version: str = ""

    @cached_property
    def parents(self) -> dict[str, str]:
        """Each account's parent, which is empty for root."""
        rows = self.inherited.items()
        return {key[0]: row.get("ParentName", "") for key, row in rows if not key[1]}


def name_of(key: Key) -> str:
    """Return an association's name, as `ACCOUNT` or `USER@ACCOUNT[/PARTITION]`."""
    account, user, partition = key
    name = f"{user}@{account}" if user else account
    return f"{name}/{partition}" if partition else name


def read(shown: Mapping[str, str], written: Site, given: Site) -> SiteState:
    """Read what the commands printed about the `given` site, which has slurmbed's overrides.

    Where those changed a setting, the result has the value of the `written` site.
    """
    layout, theirs = written.layout, given.layout
    nodes = {}
    for name, fields in _records(shown["nodes"], "NodeName").items():
        nodes[name] = {key: fields[key] for key in _OF_NODES if fields.get(key)}
        if record := layout.nodes.get(name):
            unshown = (pair for key, pair in record.pairs.items() if key not in _SHOWN_OF_NODES)
            nodes[name] |= {pair.key: pair.value for pair in unshown}
    for line in written.lines("downnodes"):
        state = next((pair.value for pair in line if pair.name == "state"), "DOWN")
        for name in layout.resolve(line[0].value):
            nodes.get(name, {})["DownNodes"] = state
    partitions = _records(shown["partitions"], "PartitionName")
    for name, record in layout.partitions.items():
        ours = _values(theirs.partitions[name]) if name in theirs.partitions else {}
        partitions[name] = _overlaid(partitions.get(name, {}), _values(record), ours)
    settings = records.config(shown["config"])
    version = settings.get("SLURM_VERSION", "")
    settings = {
        key: records.value(v) for key, v in settings.items() if not _NO_SETTING.fullmatch(key)
    }
    qos = {row.pop("Name"): row for row in records.table(shown.get("qos", ""))}
    for row in records.table(shown.get("more_qos", "")):
        qos[row.pop("Name")].update(row)
    return SiteState(
        _overlaid(settings, _settings(written), _settings(given)),
        nodes,
        partitions,
        qos,
        _associations(shown.get("own", "")),
        _associations(shown.get("inherited", "")),
        {row.pop("User"): row for row in records.table(shown.get("users", ""))},
        version,
    )


def _overlaid(shown: Fields, written: Fields, given: Fields) -> Fields:
    """Return the shown fields, with the written value of those that are overridden or not shown."""
    spelt = {key.lower(): key for key in (*written, *shown)}
    theirs, ours = ({key.lower(): v for key, v in fields.items()} for fields in (written, given))
    result = dict(shown)
    for name in {*theirs, *ours}:
        key = spelt.get(name, name)
        if theirs.get(name) != ours.get(name) or key not in shown:
            result[key] = theirs.get(name, "")
    return result


def _settings(site: Site) -> Fields:
    settings = general_settings(site).values()
    return {pairs[0].key: ",".join(pair.value for pair in pairs) for pairs in settings}


def _values(record: Definition) -> Fields:
    return {pair.key: pair.value for pair in record.pairs.values()}


def _records(text: str, key: str) -> dict[str, Fields]:
    found = records.by_name(text, key).items()
    return {name: {k: records.value(v) for k, v in fields.items()} for name, fields in found}


def _associations(text: str) -> dict[Key, Fields]:
    return {(r.pop("Account"), r.pop("User"), r.pop("Partition")): r for r in records.table(text)}
