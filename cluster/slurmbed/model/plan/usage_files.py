"""The state files from which slurmctld reads fair share usage. No command can set that."""

import struct
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from slurmbed.model.release import Release
from slurmbed.model.spec.state import RawUsage
from slurmbed.slurm_text import records

# The files name associations, QOS and resources by their ids, which these commands show.
ID_QUERIES = (
    ("sacctmgr", "-P", "show", "associations", "format=id,account,user,partition,parentname"),
    ("sacctmgr", "-P", "show", "qos", "format=id,name"),
    ("sacctmgr", "-P", "show", "tres", "format=id,type,name"),
)

# An association's account, user and partition.
_Key = tuple[str, str, str]
# Seconds of each resource, and under two names that no resource has, of usage and of wall time.
_Amounts = dict[str, float]
_RAW, _WALL = "=raw", "=wall"


def usage_files(
    usage: Sequence[RawUsage], shown: Sequence[str], release: Release
) -> dict[str, bytes]:
    """Return the files by their names in StateSaveLocation, given what the `ID_QUERIES` showed.

    slurmctld must not run while they are written. Usage whose owner is not in the database stays
    with the account above it.
    """
    associations, qos, resources = ([[*row.values()] for row in records.table(s)] for s in shown)
    tres_ids = {"/".join(filter(None, names)).lower(): int(id) for id, *names in resources}
    totals = {_key(u.account, u.user, u.partition): _amounts(u) for u in usage if not u.qos}
    of_qos = {used.qos.lower(): _amounts(used) for used in usage if used.qos}

    # slurmctld adds each record to all accounts above, so that of an account has only the rest.
    below: defaultdict[_Key, Counter[str]] = defaultdict(Counter)
    for _, account, user, partition, parent in associations:
        below[_key(account if user else parent)].update(totals.get(_key(account, user, partition)))
    of_associations = []
    for id, account, user, partition, _ in associations:
        if total := totals.get(key := _key(account, user, partition)):
            own = {name: max(amount - below[key][name], 0) for name, amount in total.items()}
            of_associations.append(_record(int(id), own, tres_ids))
    named = ((int(id), of_qos.get(name.lower())) for id, name in qos)
    header = struct.pack(">Hq", release.protocol, 0)
    return {
        "assoc_usage": header + b"".join(of_associations),
        "qos_usage": header + b"".join(_record(id, own, tres_ids) for id, own in named if own),
        # The times of the last decay and of the last reset. Without any, both count from the start.
        "priority_last_decay_ran": struct.pack(">qq", 0, 0),
    }


def _key(account: str, user: str = "", partition: str = "") -> _Key:
    return account.lower(), user.lower(), partition.lower()


def _amounts(used: RawUsage) -> _Amounts:
    seconds = {name.lower(): 60.0 * minutes for name, minutes in used.tres_minutes.items()}
    return seconds | {_RAW: used.seconds, _WALL: round(60 * used.wall_minutes)}


def _record(id: int, amounts: _Amounts, tres_ids: Mapping[str, int]) -> bytes:
    listed = (f"{tres_ids[name]}={n:f}" for name, n in amounts.items() if name in tres_ids)
    wall = min(int(amounts[_WALL]), 2**32 - 1)
    texts = _string(f"{amounts[_RAW]:f}") + _string(",".join(listed))
    return struct.pack(">I", id) + texts + struct.pack(">I", wall)


def _string(text: str) -> bytes:
    return struct.pack(">I", len(text) + 1) + text.encode() + b"\0"
