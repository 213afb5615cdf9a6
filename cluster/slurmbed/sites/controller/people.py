"""Who sends the requests: one user of each kind that either side has."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from slurmbed.model.site.accounts import (
    OWN_ACCOUNT,
    add_accounts,
    add_users,
    admits,
    enforced,
    lineage,
    wckey_for,
)
from slurmbed.model.spec.accounts import ACCOUNT_NAME
from slurmbed.sites.controller.membership import Membership
from slurmbed.sites.controller.state import Key, SiteState
from slurmbed.slurm_text.records import Fields

ORDINARY, OUTSIDER, STRANGER = "someone", "in-no-group", "without-account"

_NOT_KIND = ("Share", "Priority", "ParentName")


@dataclass(frozen=True)
class Person:
    """A user in one association. `limits` has those in force on each side, or None."""

    user: str
    account: str = ""
    partition: str = ""
    # The accounts from this one up.
    lineage: tuple[str, ...] = ()
    by_default: bool = True
    # The default comes first.
    qos: tuple[str, ...] = ()
    limits: tuple[Fields | None, ...] = ()
    privileged: bool = False
    # None if they are not known.
    groups: tuple[str, ...] | None = None

    def may_use(self, partition: Fields) -> bool:
        """Say whether a partition admits this user's groups and account, where those are known."""
        allowed = listed(partition, "AllowGroups")
        if allowed and self.groups is not None and set(allowed).isdisjoint(self.groups):
            return False
        return not self.lineage or admits(partial(listed, partition), "Accounts", self.lineage)

    def qos_in(self, partition: Fields) -> list[str]:
        return [name for name in self.qos if admits(partial(listed, partition), "Qos", [name])]


class People:
    """The users who send requests. Without a dump, one made-up user has every account and QOS that
    either side names. `groups` are given for some users, and `captured` for all."""

    def __init__(
        self,
        states: Sequence[SiteState],
        dumped: bool,
        named: Collection[str],
        groups: Mapping[str, Sequence[str]],
        captured: Membership,
    ) -> None:
        partitions = [fields for state in states for fields in state.partitions.values()]
        allowed = (name for fields in partitions for name in listed(fields, "AllowGroups"))
        self.groups = [*dict.fromkeys(filter(is_group, allowed))]
        self._given, self._captured = groups, captured
        self._site_users = sorted({user for state in states for user in state.users})
        self.qos = [*dict.fromkeys(name for state in states for name in state.qos)]
        self.all = _kinds(states, self._known_groups) if dumped else []
        self._dumped = bool(self.all)
        if not self._dumped and self.qos:
            accounts = [OWN_ACCOUNT, *names_in(partitions, "AllowAccounts", "DenyAccounts"), *named]
            for name in dict.fromkeys(filter(is_name, accounts)):
                above, usual = lineage(name.lower(), {}), name == OWN_ACCOUNT
                self.all.append(Person(ORDINARY, name, "", above, usual, tuple(self.qos)))
        self.all = self.all or [Person(ORDINARY)]
        usable = (next((p for p in self.all if p.may_use(fields)), None) for fields in partitions)
        self._usual = [*{p.account: p for p in (self.all[0], *filter(None, usable))}.values()]
        # They differ from the others in their groups alone.
        self.variants: dict[str, Sequence[str]] = {}
        # Where all who can submit are known, with their groups, nobody is made up.
        enforces = enforced(states[0].settings.get("AccountingStorageEnforce", ""))
        if not (self._dumped and "associations" in enforces and captured.captured):
            self.variants |= {OUTSIDER: []} if self.groups else {}
        if not captured.captured:
            # sacctmgr keeps a user's name in lower case.
            self.variants |= {re.sub(r"\s", "-", f"in-{one}".lower()): [one] for one in self.groups}
        elif not self._dumped:
            self.variants |= captured.kinds(self.groups)

    def groups_of(self, user: str) -> Sequence[str]:
        """Return a user's groups. A user is in each whose members nothing tells."""
        if user in self._given or user in self.variants:
            return self._given.get(user, self.variants.get(user, ()))
        if user in (ORDINARY, STRANGER):
            return self.groups
        return self._captured.of(user, self.groups)

    def unix(self, guests: Iterable[str] = ()) -> dict[str, Sequence[str]]:
        """Return the groups of each user of the site, of those who are made up, and of `guests`."""
        ours = [*(person.user for person in self.all), *self.variants, STRANGER]
        users = [*guests, *ours, *self._given, *self._site_users]
        return {user: self.groups_of(user) for user in users if user != "root" and ":" not in user}

    def _known_groups(self, user: str) -> tuple[str, ...] | None:
        if user in self._given:
            return tuple(self._given[user])
        return tuple(self._captured.of(user, self.groups)) if self._captured.captured else None

    def commands(self, side: SiteState, guests: Collection[str]) -> list[list[str]]:
        """Return what sacctmgr must add on one side. Without a dump, the `guests` are enrolled."""
        if not side.qos:
            return []
        wckey = wckey_for(side.settings.get("AccountingStorageEnforce", ""))
        if self._dumped:
            commands: list[list[str]] = []
            for account in (p.account for p in self._usual):
                if limits := side.inherited.get((account, "", "")):
                    # sacctmgr adds nobody who lacks the default QOS, which an account itself may.
                    lacking = {*listed(limits, "Def QOS")} - {*listed(limits, "QOS")}
                    first = [] if commands else [f"defaultaccount={account}", *wckey]
                    commands += add_users(self.variants, [account], lacking, *first)
            return commands
        own, users = [p.account for p in self.all], [ORDINARY, *self.variants, *guests]
        defaults = f"defaultaccount={own[0]}", "defaultqos=normal", *wckey
        enrolled = add_users(users, own, side.qos, *defaults)
        return add_accounts(own) + enrolled


def listed(fields: Fields, key: str) -> list[str]:
    value = fields.get(key, "")
    return [] if value.upper() in ("", "ALL") else value.split(",")


def names_in(partitions: Sequence[Fields], *keys: str) -> list[str]:
    names = (name for fields in partitions for key in keys for name in listed(fields, key))
    return [*dict.fromkeys(filter(is_name, names))]


def is_name(text: str) -> bool:
    return bool(re.fullmatch(ACCOUNT_NAME, text))


def is_group(text: str) -> bool:
    """Say whether /etc/group can have this name, as it can `hpc users@example.org`."""
    return text.isprintable() and ":" not in text


def _kinds(
    states: Sequence[SiteState], groups_of: Callable[[str], tuple[str, ...] | None]
) -> list[Person]:
    """Return a user for each account, with its limits and groups, the least restricted first."""
    found: dict[str, Person] = {}
    for key in sorted({key for state in states for key in state.inherited}):
        if key[1] not in ("", "root"):
            person = replace(_person(states, key), groups=groups_of(key[1]))
            users = [state.users.get(key[1], {}) for state in states]
            ranks = [(user.get("Def Acct") == key[0], user.get("Admin")) for user in users]
            found.setdefault(repr((replace(person, user=""), ranks)), person)

    def rank(person: Person) -> tuple[bool, ...]:
        shut = any(limits is None or "0" in limits.values() for limits in person.limits)
        return person.privileged, shut, bool(person.partition), not person.by_default

    return sorted(found.values(), key=rank)


def _person(states: Sequence[SiteState], key: Key) -> Person:
    """Return the user of an association, given each side's state."""
    account, user, partition = key
    limits: list[Fields | None] = []
    accounts: list[str] = []
    for state in states:
        if key not in state.inherited:
            limits.append(None)
            continue
        own = {k: value for k, value in state.inherited[key].items() if k not in _NOT_KIND}
        for name in lineage(account, state.parents):
            accounts.append(name)
            above = state.inherited.get((name, "", ""), {})
            # A limit on a group binds all below it, whatever limits they have themselves.
            own |= {f"{k} {len(own)}": v for k, v in above.items() if k.startswith("Grp") and v}
        limits.append(own)
    known = [side for side in limits if side]
    qos = [name for side in known for name in listed(side, "QOS")]
    default = known[-1].get("Def QOS") or ("normal" if "normal" in qos else "")
    records = [state.users[user] for state in states if user in state.users]
    return Person(
        user,
        account,
        partition,
        (*dict.fromkeys(accounts),),
        all(record.get("Def Acct") == account for record in records),
        (*dict.fromkeys(filter(None, [default, *qos])),),
        (*limits,),
        any(record.get("Admin") != "None" for record in records),
    )
