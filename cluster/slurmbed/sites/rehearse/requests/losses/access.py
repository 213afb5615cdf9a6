"""The partitions that a change removes or shuts, and the users who lose their way into one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from slurmbed.model.site import ranges
from slurmbed.model.site.accounts import OWN_ACCOUNT
from slurmbed.sites.rehearse.requests.losses.database import with_qos
from slurmbed.sites.rehearse.requests.losses.harm import (
    Harm,
    Test,
    arrow,
    in_partitions,
    listing,
    stopped,
)
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, value_of, words

ListOf = Literal["Accounts", "Qos"]

# What a partition does in each state.
_STATES = {"UP": {"takes", "starts"}, "DOWN": {"takes"}, "DRAIN": {"starts"}}
_SWITCHES = {
    "RootOnly": "only root can submit to it",
    "ReqResv": "its jobs need a reservation",
    "DisableRootJobs": "root cannot use it",
}


def removed(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the partitions that are gone, and the loss of a default partition."""
    for name, fields in old.state.partitions.items():
        if name not in new.state.partitions and fields.get("State") in _STATES:
            place, tests = new.at_setting("partitionname"), (in_partitions([name]),)
            effect = "its jobs are refused"
            yield Harm("partition", name, "", "removed", effect, (place[0], None), tests)
    was, now = (side.site.layout.default_partition for side in (old, new))
    if was and was in new.state.partitions and not now:
        effect, place = "a job that names no partition is refused", new.at_record("partition", was)
        yield Harm("partition", was, "Default", "YES -> NO", effect, place, (stopped, _names_none))


def of_partition(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the ways in which a partition that both sides have admits fewer jobs."""
    before, after = old.state.partitions[name], new.state.partitions[name]

    def harm(key: str, effect: str, *tests: Test) -> Harm:
        was, now = (",".join(sorted(value_of(row, key).split(","))) for row in (before, after))
        place, here = new.at_record("partition", name, key), (in_partitions([name]), stopped)
        return Harm("partition", name, key, arrow(was, now), effect, place, (*here, *tests))

    if _STATES.get(before.get("State", ""), set()) - _STATES.get(after.get("State", ""), set()):
        yield harm("State", "it is shut")
    for key, effect in _SWITCHES.items():
        if after.get(key) == "YES" and before.get(key) != "YES":
            yield harm(key, effect, *([_is_root] if key == "DisableRootJobs" else []))
    was, now = (
        set(ranges.expand(",".join(words(row.get("AllocNodes", ""))))) for row in (before, after)
    )
    if now and not (was and was <= now):
        # Requests are sent without this setting.
        yield replace(harm("AllocNodes", "fewer hosts can submit to it"), tests=())
    was, now = (set(words(value_of(fields, "AllowGroups"))) for fields in (before, after))
    # A capture tells whether anybody is in the old groups and not in the new.
    users = [own for own in old.groups.values() if not was or not was.isdisjoint(own)]
    if now and not (was and was <= now) and (not old.groups or any(map(now.isdisjoint, users))):
        yield harm("AllowGroups", "fewer users can use it", _outside(now, new))
    yield from _lists(name, old, new)


def _lists(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the accounts and the QOS that a partition admitted, and no longer does."""
    kinds: dict[ListOf, str] = {"Accounts": "account", "Qos": "QOS"}
    for kind, noun in kinds.items():
        known = candidates(kind, name, old, new)
        if lost := admitted(old, name, kind, known) - admitted(new, name, kind, known):
            key = f"Allow{kind}" if listed(new, name, f"Allow{kind}") else f"Deny{kind}"
            made_up = "" in lost
            whom = f"the {noun} {listing(lost)}"
            if made_up:
                whom = f"any {noun} but {listing(listed(new, name, key))}"
            test = _unlisted(kind, name, new) if kind == "Accounts" or made_up else with_qos(lost)
            place, tests = new.at_record("partition", name, key), (in_partitions([name]), stopped)
            effect = "their jobs cannot run there"
            yield Harm("partition", name, key, f"shuts out {whom}", effect, place, (*tests, test))


def candidates(kind: ListOf, partition: str, old: ComparedSide, new: ComparedSide) -> set[str]:
    """Return the QOS, or the accounts with users, that both sides have.

    Without an export they are those that the partition names, and "" for any other.
    """
    if kind == "Qos" and old.knows_qos and new.knows_qos:
        return old.state.qos.keys() & new.state.qos.keys()
    if kind == "Accounts" and old.accounts and new.accounts:
        before, after = ({key[0] for key in side.state.inherited if key[1]} for side in (old, new))
        return before & after
    keys = f"Allow{kind}", f"Deny{kind}"
    return {""}.union(*(listed(side, partition, key) for side in (old, new) for key in keys))


def listed(side: ComparedSide, partition: str, key: str) -> set[str]:
    return set(words(value_of(side.state.partitions[partition], key).lower()))


def existing(side: ComparedSide, kind: ListOf, names: set[str]) -> set[str]:
    """Return the names that the database has, or all where it is not known."""
    if kind == "Accounts":
        return names & side.state.parents.keys() if side.accounts else names
    return names & side.state.qos.keys() if side.knows_qos else names


def admitted(side: ComparedSide, partition: str, kind: ListOf, names: set[str]) -> set[str]:
    """Return those of the accounts or QOS that Slurm lets into a partition."""
    allowed, denied = (listed(side, partition, how + kind) for how in ("Allow", "Deny"))
    if kind == "Accounts" and side.release.looks_up_partition_accounts:
        if "associations" not in side.enforced:
            return names
        allowed = existing(side, kind, allowed)
    if kind == "Qos" and not side.site.has_accounting:
        return names
    if allowed:
        return names & covered(side, kind, allowed, names)
    return names - covered(side, kind, denied, names)


def covered(side: ComparedSide, kind: ListOf, items: set[str], names: set[str]) -> set[str]:
    """Return the names that a list has, by themselves or by an account above them."""
    if items and kind == "Accounts" and side.release.looks_up_partition_accounts:
        return {name for name in names if not items.isdisjoint(side.lineage(name or OWN_ACCOUNT))}
    return names & items


def _unlisted(kind: ListOf, partition: str, side: ComparedSide) -> Test:
    def test(setback: Setback) -> bool:
        name = setback.account if kind == "Accounts" else setback.qos
        return not admitted(side, partition, kind, {name})

    return test


def _outside(groups: set[str], side: ComparedSide) -> Test:
    """Return the test for a user who is in none of these groups."""
    return lambda setback: groups.isdisjoint(side.groups.get(setback.row.user, ()))


def _names_none(setback: Setback) -> bool:
    return "partition" not in setback.options


def _is_root(setback: Setback) -> bool:
    return setback.row.user == "root"
