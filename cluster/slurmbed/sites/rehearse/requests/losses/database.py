"""What a change takes away in the accounting database: QOS, associations, and room in limits."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

from slurmbed.sites.controller.state import Key, SiteState, name_of
from slurmbed.sites.rehearse.requests.limits import of_column
from slurmbed.sites.rehearse.requests.losses.conf_limits import HIGHER, LOWER, was_only
from slurmbed.sites.rehearse.requests.losses.harm import (
    Harm,
    Test,
    arrow,
    in_partitions,
    listing,
    now_held,
    over,
    stopped,
    under,
)
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, words
from slurmbed.slurm_text.records import Fields

_WAIVERS = ("OverPartQOS", "PartitionMaxNodes", "PartitionMinNodes", "PartitionTimeLimit")
_RANKS = ("None", "Operator", "Administrator")


@dataclass(frozen=True)
class DatabaseLimit:
    """One limit in a `column` of sacctmgr's, on the resource `of`. `text` is its value as shown."""

    column: str
    tres: str
    of: str
    value: float
    text: str

    @property
    def key(self) -> str:
        return f"{self.column} {self.tres}".strip()

    @property
    def is_minimum(self) -> bool:
        return self.column.startswith("Min")

    @property
    def test(self) -> Test:
        if self.is_minimum:
            return under(self.of, self.value)
        together = self.column.startswith("Grp") or self.column.endswith(("PU", "PA"))
        return over(self.of, self.value, together=together)

    def is_tighter(self, other: "DatabaseLimit | None") -> bool:
        if self.is_minimum:
            return self.value > (other.value if other else 0)
        return self.value < (other.value if other else math.inf)


Bounds = Mapping[str, DatabaseLimit]


def bounds(record: Fields) -> dict[str, DatabaseLimit]:
    """Return the limits of a QOS or an association by their `key`."""
    return {
        limit.key: limit
        for column, text in record.items()
        if text
        for limit in _bounds(column, text)
    }


@cache
def _bounds(column: str, text: str) -> list[DatabaseLimit]:
    if text.isdecimal() and ("Accrue" in column or column.startswith("MinPrio")):
        return [DatabaseLimit(column, "", "", int(text), text)]
    return [
        DatabaseLimit(
            column, tres, "jobs" if limit.of == "queued" else limit.of, limit.value, shown
        )
        for tres, shown, limit in of_column(column, text)
    ]


def tightened(old: Bounds, new: Bounds) -> Iterator[tuple[DatabaseLimit, str]]:
    """Yield each limit that is new or tighter, with its old and new value."""
    for key, bound in new.items():
        if bound.is_tighter(before := old.get(key)):
            yield bound, arrow(before.text if before else "", bound.text)


def of_qos(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    if not (old.knows_qos and new.knows_qos):
        return
    for name, before in old.state.qos.items():
        place, whose = new.at_qos(name), _under_qos(name, new)
        if (after := new.state.qos.get(name)) is None:
            yield Harm("QOS", name, "", "removed", "no job can have it", place, (whose, stopped))
            continue
        flags = [set(words(record.get("Flags", ""))) for record in (before, after)]
        for flag in sorted(flags[0].intersection(_WAIVERS) - flags[1]):
            effect = "the partition's own limit binds its jobs"
            yield Harm("QOS", name, "Flags", f"loses {flag}", effect, place, (whose, now_held))
        if "RequiresReservation" in flags[1] - flags[0]:
            change, effect = "gains RequiresReservation", "its jobs need a reservation"
            yield Harm("QOS", name, "Flags", change, effect, place, (whose, stopped))
        if "limits" not in new.enforced:
            continue
        if "DenyOnLimit" in flags[1] - flags[0]:
            change, effect = "gains DenyOnLimit", "a job over its limits is refused"
            yield Harm("QOS", name, "Flags", change, effect, place, (whose, was_only("held")))
        was, now = (record.get("LimitFactor", "") for record in (before, after))
        if float(now or 1) < float(was or 1):
            yield Harm("QOS", name, "LimitFactor", arrow(was, now), LOWER, place, (whose, now_held))
        for bound, change in tightened(bounds(before), bounds(after)):
            effect = HIGHER if bound.is_minimum else LOWER
            yield Harm("QOS", name, bound.key, change, effect, place, (whose, bound.test))


def of_partition_qos(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the limits that come with a partition's new QOS."""
    was, now = (partition_qos(side, name) for side in (old, new))
    if not now or was == now or "limits" not in new.enforced:
        return
    place, here = new.at_record("partition", name, "qos"), in_partitions([name])
    if not new.knows_qos:
        effect = "that QOS may have lower limits"
        yield Harm("partition", name, "QOS", arrow(was, now), effect, place, sure=False)
    before, after = bounds(old.state.qos.get(was, {})), bounds(new.state.qos.get(now, {}))
    for bound, values in tightened(before, after):
        change = f"{arrow(was, now)}, and so {bound.key} {values}"
        effect = HIGHER if bound.is_minimum else LOWER
        yield Harm("partition", name, "QOS", change, effect, place, (here, bound.test))


def partition_qos(side: ComparedSide, partition: str) -> str:
    return side.state.partitions[partition].get("QoS", "").lower()


def of_associations(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield what associations lose. What one loses along with its parent is told of the parent."""
    if not (old.accounts and new.accounts and "associations" in new.enforced):
        return
    yield from _removed(old, new)
    limits = [in_force(side) for side in (old, new)]
    tighter: dict[Key, dict[DatabaseLimit, str]] = {}
    lost: dict[Key, set[str]] = {}
    for key in {**old.state.inherited, **new.state.inherited}:
        was, now = _serving(old.state, key), _serving(new.state, key)
        if was and now and "limits" in new.enforced:
            tighter[key] = dict(tightened(limits[0][was], limits[1][now]))
        if was and now and "qos" in new.enforced:
            held = set(words(old.state.inherited[was].get("QOS", ""))) & _kept_qos(old, new)
            lost[key] = held.difference(words(new.state.inherited[now].get("QOS", "")))
    for key in {**tighter, **lost}:
        harm = partial(Harm, "association", name_of(key), user=key[1])
        place, whose = new.at_association(key), _below(key, new)
        parent = key[0] if key[1] else new.state.parents.get(key[0], ""), "", ""
        for bound, change in tighter.get(key, {}).items():
            if bound not in tighter.get(parent, {}):
                effect = HIGHER if bound.is_minimum else LOWER
                tests = whose, bound.test
                yield harm(bound.key, change, effect, place, tests)
        if gone := lost.get(key, set()) - lost.get(parent, set()):
            change, tests = f"loses {listing(gone)}", (whose, stopped)
            yield harm("QOS", change, "its jobs cannot have it", place, (*tests, with_qos(gone)))


def with_qos(names: set[str]) -> Test:
    return lambda setback: setback.qos in names


def in_force(side: ComparedSide) -> dict[Key, Bounds]:
    """Return each association's limits. A limit on a group binds all that are below it."""
    own = {key: bounds(record) for key, record in side.state.inherited.items()}
    found: dict[Key, Bounds] = {}
    for key, limits in own.items():
        merged = dict(limits)
        for account in side.lineage(key[0]):
            for name, bound in own.get((account, "", ""), {}).items():
                if name.startswith("Grp") and bound.is_tighter(merged.get(name)):
                    merged[name] = bound
        found[key] = merged
    return found


def _removed(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    effect = "its jobs are refused"
    for key in old.state.inherited:
        account, user, _ = key
        if _serving(new.state, key):
            continue
        place, tests = new.at_association(key), (_below(key, old), stopped)
        if not user:
            yield Harm("account", account, "", "removed", effect, place, tests)
        elif account in new.state.parents:
            kind, name = (
                ("association", name_of(key)) if user in new.state.users else ("user", user)
            )
            yield Harm(kind, name, "", "removed", effect, place, tests, user=user)
    for user in old.state.users.keys() & new.state.users.keys():
        was, now = (side.state.users[user].get("Admin", "") for side in (old, new))
        if was in _RANKS and now in _RANKS[: _RANKS.index(was)]:
            place = new.at_association((new.state.users[user].get("Def Acct", ""), user, ""))
            change, effect = arrow(was, now), "fewer rights"
            yield Harm("user", user, "AdminLevel", change, effect, place, (stopped,), user=user)


def _kept_qos(old: ComparedSide, new: ComparedSide) -> set[str]:
    """Return the QOS that are not reported as removed."""
    return set(new.state.qos if old.knows_qos and new.knows_qos else old.state.qos)


def _serving(state: SiteState, key: Key) -> Key | None:
    """Return the association that serves a key: its own, or the one for any partition."""
    return next((own for own in (key, (*key[:2], "")) if own in state.inherited), None)


def _below(key: Key, side: ComparedSide) -> Test:
    """Return the test for a job under an association. Its user is for `Harm.user` to tell."""
    account, user, partition = key

    def test(setback: Setback) -> bool:
        if not user:
            return account in side.lineage(setback.account)
        return setback.account == account and (not partition or partition in setback.partitions)

    return test


def _under_qos(name: str, side: ComparedSide) -> Test:
    there = in_partitions(
        [partition for partition in side.state.partitions if partition_qos(side, partition) == name]
    )
    return lambda setback: setback.qos == name or there(setback)
