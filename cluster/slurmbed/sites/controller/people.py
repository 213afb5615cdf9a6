"""Who sends the requests: one user of each kind that either side has."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from slurmbed.model.spec.accounts import ACCOUNT_NAME
from slurmbed.sites.controller.state import Key, SlurmState
from slurmbed.slurm_text.records import Fields

ORDINARY, OUTSIDER, STRANGER = "someone", "in-no-group", "without-account"

_ACCOUNT = "users"
_NOT_KIND = ("Share", "Priority", "Par Name", "ParentName")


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
        admitted = {*listed(partition, "AllowGroups")}
        if admitted and self.groups is not None and admitted.isdisjoint(self.groups):
            return False
        allowed, denied = listed(partition, "AllowAccounts"), listed(partition, "DenyAccounts")
        own = {*self.lineage}
        return not own or bool(own & {*allowed} if allowed else not own & {*denied})

    def qos_in(self, partition: Fields) -> list[str]:
        allowed, denied = listed(partition, "AllowQos"), listed(partition, "DenyQos")
        return [each for each in self.qos if (each in allowed if allowed else each not in denied)]


class People:
    """Without a dump, one made-up user has every account and QOS that either side names."""

    def __init__(
        self,
        readings: Sequence[SlurmState],
        dumped: bool,
        named: Collection[str],
        groups: Mapping[str, Sequence[str]],
    ) -> None:
        self._dumped = dumped
        partitions = [each for reading in readings for each in reading.partitions.values()]
        self.groups = names_in(partitions, "AllowGroups")
        self.qos = [*dict.fromkeys(name for reading in readings for name in reading.qos)]
        self.all = [*_kinds(readings)] if dumped else []
        if not self.all:
            self._dumped = False
            accounts = [_ACCOUNT, *names_in(partitions, "AllowAccounts", "DenyAccounts"), *named]
            self.all = [
                Person(ORDINARY, name, "", (name,), name == _ACCOUNT, (*self.qos,))
                for name in dict.fromkeys(filter(is_name, accounts))
            ]
            if not self.qos:
                self.all = [Person(ORDINARY)]
        self.all = [
            replace(p, groups=(*groups[p.user],)) if p.user in groups else p for p in self.all
        ]
        usable = (next((p for p in self.all if p.may_use(each)), None) for each in partitions)
        self._usual = [*{p.account: p for p in (self.all[0], *filter(None, usable))}.values()]
        # They differ from the others in their groups alone.
        self.variants = {f"in-{group}": [group] for group in self.groups}
        self.variants |= {OUTSIDER: []} if self.groups else {}

    def unix(self) -> dict[str, Sequence[str]]:
        """Return each user's groups. No export tells them, so the site's users are in all."""
        return {p.user: self.groups for p in self.all} | self.variants | {STRANGER: self.groups}

    def commands(self, side: SlurmState, guests: Collection[str]) -> list[list[str]]:
        """Return what sacctmgr must add on one side. Without a dump, the `guests` are enrolled."""
        if not side.qos:
            return []
        commands, users = [], [*self.variants]
        accounts = [each.account for each in self._usual if (each.account, "", "") in side.own]
        if not self._dumped:
            accounts, users = [each.account for each in self.all], [ORDINARY, *users, *guests]
            commands.append(["add", "account", ",".join(accounts)])
        if users and accounts:
            held = [] if self._dumped else [f"qos={','.join(side.qos)}", "defaultqos=normal"]
            where = [f"account={','.join(accounts)}", f"defaultaccount={accounts[0]}"]
            commands.append(["add", "user", ",".join(dict.fromkeys(users)), *where, *held])
        return commands


def listed(fields: Fields, key: str) -> list[str]:
    value = fields.get(key, "")
    return [] if value.upper() in ("", "ALL") else value.split(",")


def names_in(partitions: Sequence[Fields], *keys: str) -> list[str]:
    names = (name for each in partitions for key in keys for name in listed(each, key))
    return [*dict.fromkeys(filter(is_name, names))]


def is_name(text: str) -> bool:
    return bool(re.fullmatch(ACCOUNT_NAME, text))


def _kinds(readings: Sequence[SlurmState]) -> Iterator[Person]:
    """Yield a user for each account and set of limits. The least restricted come first."""
    found: dict[str, Person] = {}
    for key in sorted({key for each in readings for key in each.inherited if key[1] != "root"}):
        if key[1]:
            person = _person(readings, key)
            records = [each.users.get(key[1], {}) for each in readings]
            ranks = [(e.get("Def Acct") == key[0], e.get("Admin")) for e in records]
            found.setdefault(repr((replace(person, user=""), ranks)), person)

    def rank(person: Person) -> tuple[bool, ...]:
        shut = any(limits is None or "0" in limits.values() for limits in person.limits)
        return person.privileged, shut, bool(person.partition), not person.by_default

    return iter(sorted(found.values(), key=rank))


def _person(readings: Sequence[SlurmState], key: Key) -> Person:
    account, user, partition = key
    limits: list[Fields | None] = []
    lineage: dict[str, None] = {}
    for reading in readings:
        if key not in reading.inherited:
            limits.append(None)
            continue
        own = {k: value for k, value in reading.inherited[key].items() if k not in _NOT_KIND}
        parent = account
        while above := reading.inherited.get((parent, "", "")):
            lineage[parent] = None
            # A limit on a group binds all below it, whatever limits they have themselves.
            own |= {f"{k} {len(own)}": e for k, e in above.items() if k.startswith("Grp") and e}
            parent = above.get("Par Name") or above.get("ParentName", "")
        limits.append(own)
    known = [each for each in limits if each]
    qos = [name for each in known for name in listed(each, "QOS")]
    default = known[-1].get("Def QOS") or ("normal" if "normal" in qos else "")
    records = [each.users[user] for each in readings if user in each.users]
    return Person(
        user,
        account,
        partition,
        (*lineage,),
        all(each.get("Def Acct") == account for each in records),
        (*dict.fromkeys(filter(None, [default, *qos])),),
        (*limits,),
        any(each.get("Admin") != "None" for each in records),
    )
