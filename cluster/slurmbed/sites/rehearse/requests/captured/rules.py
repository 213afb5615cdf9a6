"""What one side's partitions, QOS and associations hold for a user's request."""

import math
import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from slurmbed.model.site.accounts import admits, lineage
from slurmbed.sites.controller.people import listed
from slurmbed.sites.controller.state import Key, SiteState
from slurmbed.sites.rehearse.requests.captured.room import NodePool, pool_of
from slurmbed.sites.rehearse.requests.limits import of_column
from slurmbed.slurm_text import times, tres
from slurmbed.slurm_text.records import Fields

# What can only change when a job runs, never whether. Keys are in lower case.
_NO_MATTER = re.compile(
    r"priority.*|preempt.*|gracetime|share|par.*name|descr|.*accrue.*|minpriothres.*|nodeindices"
)
# What `Rules` has in another form.
_OF_PARTITIONS = re.compile(
    r"(allow|deny)(accounts|qos|groups)|(max|default)time|(min|max|total)nodes|nodes|nodesets"
    r"|totalcpus|tres|tresbillingweights|default|qos|(def|max)memper(cpu|node)|maxcpuspernode"
)
_OF_ASSOCIATIONS = ("QOS", "Def QOS")


class Bound(NamedTuple):
    """A `limits.Limit`, with the `key` that sets it."""

    key: str
    of: str
    value: float
    is_least: bool = False
    # It is a QOS's or an association's, so a QOS's factor may scale it.
    in_database: bool = False


@dataclass(frozen=True)
class Rules:
    """All that decides a request's fate in one partition with one QOS, but for its size and time.

    It names no user or account, so that most of those have the same. `facts` is all but the
    `limits`. A request that is `barred` has no way in. Limits may be `scaled` by a QOS's factor.
    `nodes` are for a request whose place matters, and `unbounded` for one that has no bounds.
    """

    facts: Hashable
    barred: bool
    limits: tuple[Bound, ...] = ()
    scaled: bool = False
    pool: NodePool | None = None
    weights: tuple[tuple[str, float], ...] = ()
    default_time: str = ""
    nodes: Hashable = None
    unbounded: Hashable = None


class Rulebook:
    """One side's rules. `unusable` are its nodes out of service, `groups` its users' groups.

    The `reserved` nodes are kept for some users. If it is `switched`, a topology says which nodes
    a job can have together.
    """

    def __init__(
        self,
        state: SiteState,
        unusable: Collection[str],
        groups: Mapping[str, Collection[str]],
        *,
        reserved: Collection[str] = (),
        switched: bool = False,
    ) -> None:
        self.switched, self._reserved = switched, reserved
        self.state, self._unusable, self._groups = state, unusable, groups
        defaults = (name for name, own in state.partitions.items() if own.get("Default") == "YES")
        self.default_partition = next(defaults, "")
        self.associations: dict[str, list[Key]] = {}
        for key in state.inherited:
            self.associations.setdefault(key[1], []).append(key)
        self.of_partition, self._of_account = cache(self._partition), cache(self._account)
        self._of_association, self._made = cache(self._association), cache(self._make)

    def stored(self, user: str) -> str:
        """Return a user's name in the database, which is in lower case unless a site keeps it."""
        return user if user in self.associations else user.lower()

    def default_account(self, user: str) -> str:
        return self.state.users.get(self.stored(user), {}).get("Def Acct", "")

    def default_qos(self, user: str, account: str, partition: str) -> str:
        row = self.state.inherited.get(self._key(user, account, partition), {})
        allowed = listed(row, "QOS")
        return row.get("Def QOS") or (allowed[0] if len(allowed) == 1 else "normal")

    def rules(self, user: str, account: str, partition: str, qos: str) -> Rules:
        account = account.lower() or self.default_account(user)
        qos = qos.lower() or self.default_qos(user, account, partition)
        record = self.state.partitions.get(partition, {})
        groups = listed(record, "AllowGroups")
        member = not groups or any(group in self._groups.get(user, ()) for group in groups)
        above, of_accounts = self._of_account(account)
        # Older releases look only at a job's own account, and later ones at those above it too.
        admitted = (True, True)
        if record.get("DenyAccounts") or record.get("AllowAccounts", "ALL") != "ALL":
            get = partial(listed, record)
            admitted = admits(get, "Accounts", above[:1]), admits(get, "Accounts", above)
        own = self._of_association(self._key(user, account, partition))
        rank = (
            "root"
            if user == "root"
            else self.state.users.get(self.stored(user), {}).get("Admin", "")
        )
        return self._made(partition, qos, own, of_accounts, (member, *admitted), rank)

    def _key(self, user: str, account: str, partition: str) -> Key:
        key = account, self.stored(user), partition
        return key if key in self.state.inherited else (account, key[1], "")

    def _association(self, key: Key) -> tuple[tuple[str, str], ...] | None:
        row = self.state.inherited.get(key)
        return None if row is None else _matter(row)

    def _account(self, name: str) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
        """Return an account's lineage, and its limits on groups, which bind all below them."""
        above = lineage(name, self.state.parents)
        rows = (self.state.inherited.get((account, "", ""), {}) for account in above)
        return above, tuple(
            item for row in rows for item in _matter(row) if item[0].startswith("Grp")
        )

    def _partition(self, name: str) -> Rules:
        state = self.state
        if not (record := state.partitions.get(name)):
            return Rules((name, None), barred=True)
        fields = _matter(record)
        limits = [*_of_partition(record), *_of_cluster(state.settings)]
        timeless = tuple(item for item in fields if not item[0].endswith("Time"))
        given = (record.get(key, "") for key in ("DefaultTime", "MaxTime"))
        pool = pool_of(state, record, self._unusable, self._reserved)
        nodes = record.get("Nodes", ""), frozenset(self._unusable)
        return Rules(
            (name, tuple(item for item in fields if not _OF_PARTITIONS.fullmatch(item[0].lower()))),
            record.get("State") != "UP",
            tuple(limits),
            pool=pool,
            weights=_weights(record.get("TRESBillingWeights", "")),
            default_time=str(next(filter(None, map(times.minutes, given)), "UNLIMITED")),
            nodes=nodes,
            unbounded=(timeless, pool),
        )

    def _make(
        self,
        partition: str,
        qos: str,
        own: tuple[tuple[str, str], ...] | None,
        of_accounts: tuple[tuple[str, str], ...],
        admitted: tuple[bool, ...],
        rank: str,
    ) -> Rules:
        state, base = self.state, self.of_partition(partition)
        record = state.partitions.get(partition, {})
        holders = {
            "partition's QOS": _matter(state.qos.get(record.get("QoS", ""), {})),
            "QOS": _matter(state.qos.get(qos, {})),
            "association": tuple(item for item in own or () if item[0] not in _OF_ASSOCIATIONS),
            "account": of_accounts,
        }
        limits, others = [*base.limits], []
        for holder, items in holders.items():
            for key, text in items:
                found = _limits(f"{holder} {key}", key, text)
                limits += found or ()
                others += [(holder, key, text)] if found is None else []
        allowed = [own is not None, qos in state.qos, qos in listed(dict(own or ()), "QOS")]
        allowed = allowed if state.qos else []
        allowed += [*admitted, admits(partial(listed, record), "Qos", [qos])]
        # A list of accounts of which none exists can admit everybody.
        binds = any(name.lower() in state.parents for name in listed(record, "AllowAccounts"))
        factors = (text for _, key, text in others if key.endswith("Factor"))
        return Rules(
            (base.facts, qos, rank, tuple(allowed), all(admitted) or binds, tuple(others)),
            base.barred or not all(allowed),
            tuple(limits),
            any(not re.fullmatch(r"1(\.0*)?", text) for text in factors),
            base.pool,
            base.weights,
            base.default_time,
            base.nodes,
            base.unbounded,
        )


def _matter(fields: Fields) -> tuple[tuple[str, str], ...]:
    return tuple((key, text) for key, text in fields.items() if text and _matters(key))


@cache
def _matters(key: str) -> bool:
    return not _NO_MATTER.fullmatch(key.lower())


def _limits(label: str, key: str, text: str) -> list[Bound] | None:
    """Return the limits in a field of a QOS or an association, or None if it is no such field."""
    limits = [limit for *_, limit in of_column(key, text)]
    if len(limits) != len(tres.items(text)):
        return None
    is_least = key.startswith("Min")
    return [Bound(label, limit.of, limit.value, is_least, in_database=True) for limit in limits]


def _of_partition(record: Fields) -> Iterator[Bound]:
    if (minutes := times.minutes(record.get("MaxTime", ""))) is not None:
        yield Bound("MaxTime", "time", minutes)
    for key, of in (("MaxNodes", "node"), ("MinNodes", "node"), ("MaxMemPerNode", "mem each")):
        if (text := record.get(key, "")).isdecimal() and int(text):
            yield Bound(key, of, int(text), key == "MinNodes")


def _of_cluster(settings: Fields) -> Iterator[Bound]:
    tasks = re.search(r"max_array_tasks=(\d+)", settings.get("SchedulerParameters", ""))
    given = {**settings, "max_array_tasks": tasks[1] if tasks else ""}
    limited = {"MaxArraySize": "index", "MaxJobCount": "queued", "max_array_tasks": "queued"}
    for key, of in {**limited, "MaxMemPerNode": "mem each"}.items():
        if (text := given.get(key, "")).isdecimal():
            yield Bound(f"cluster {key}", of, int(text))


def _weights(text: str) -> tuple[tuple[str, float], ...]:
    """Return what is billed for one of each TRES, or for a megabyte. An unread one is infinite."""
    weights = []
    for name, weight in tres.items(text):
        match = re.fullmatch(r"(\d+\.?\d*|\.\d+)([MGT]?)", weight.upper())
        if not match or (match[2] and name != "mem"):
            weights.append((name, math.inf))
        else:
            weights.append((name, float(match[1]) / 1024 ** "MGT".index(match[2] or "M")))
    return tuple(weights)
