"""The users, accounts and QOS that a workload names and the site's exports lack."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from slurmbed.model.site.accounts import (
    OWN_ACCOUNT,
    Commands,
    add_accounts,
    add_qos,
    add_users,
    enforced,
    wckey_for,
)
from slurmbed.model.site.exported import Exports
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.workload.records import RecordedJob

# sacctmgr cannot make such a name, so no site has it.
_IMPOSSIBLE = re.compile(r"""^[-+]|[,='"]""")


@dataclass(frozen=True)
class Former:
    """What the site had before the change: each association's QOS by its account and user, and
    all QOS. It is `known` if there is an old side or a capture."""

    known: bool = False
    associations: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    qos: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, exports: Iterable[Exports]) -> "Former":
        former = cls(known=bool(exports := [*exports]))
        for one in exports:
            former.qos.update(one.qos or one.dump.named_qos)
            for entry in one.dump.associations:
                granted = one.dump.qos_of(entry.account, "qos", entry.limits if entry.user else {})
                former.associations.setdefault((entry.account, entry.user), set()).update(granted)
        return former


def enrol(
    jobs: Sequence[RecordedJob], state: SiteState, former: Former, *, qos_known: bool
) -> tuple[Commands, list[str]]:
    """Return the sacctmgr commands that add them, and notes that tell of it.

    What the change removes stays removed. What was gone before it is added on every side. With
    no `former` site to tell which it is, no QOS is added to a list that the user gave.
    """
    if not state.qos:
        return [], []
    known = {(account, user) for account, user, _ in state.own}
    removed = former.associations.keys() - known
    gone = {user for _, user in removed if user} - {*state.users}
    usual = {user: row.get("Def Acct", "") for user, row in state.users.items()}
    users: defaultdict[str, dict[str, None]] = defaultdict(dict)
    asked = dict.fromkeys((job.user.lower(), job.account.lower(), job.qos.lower()) for job in jobs)
    asked = {names: None for names in asked if not any(map(_IMPOSSIBLE.search, names))}
    # A user's first account becomes the default, so jobs that name one come first.
    for user, named, _ in sorted(asked, key=lambda names: not names[1]):
        account = named or usual.get(user) or OWN_ACCOUNT
        if user not in gone and removed.isdisjoint({(account, user), (account, "")}):
            usual.setdefault(user, account)
            if (account, user) not in known:
                users[account][user] = None
    accounts = [name for name in users if (name, "") not in known]
    lacking = {name for _, _, name in asked} - {"", *state.qos}
    qos = sorted(lacking - former.qos) if former.known or not qos_known else []
    commands = add_qos(qos) + add_accounts(accounts)
    setting = state.settings.get("AccountingStorageEnforce", "")
    for account, names in users.items():
        commands += add_users(names, [account], [*state.qos, *qos], *wckey_for(setting))

    granted = []
    for user, named, name in asked if "qos" in enforced(setting) else ():
        key = named or usual.get(user, ""), user
        withdrawn = name in state.qos and name not in former.associations.get(key, {name})
        if key in known and (name in qos or withdrawn) and not _may_use(state, key, name):
            granted.append(f"{name} to {user}")
            commands.append(["modify", "user", user, f"account={key[0]}", "set", f"qos+={name}"])
    everyone = {user for names in users.values() for user in names}
    made = [
        ("users", everyone, "in the accounts that their jobs name, with one share and every QOS"),
        ("accounts", accounts, "below root, with one share and no limit"),
        ("QOS", qos, "with no priority and no limit"),
        ("grants of a QOS", {*granted}, "for the jobs that used them"),
    ]
    notes = [
        f"no export gives these {kind}, so they are made {how}: {some(names)}"
        for kind, names, how in made
        if names
    ]
    return [[*command] for command in dict.fromkeys(map(tuple, commands))], notes


def some(names: Collection[str]) -> str:
    """Return the first few names, and how many more there are."""
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(sorted(names)[:5]) + more


def _may_use(state: SiteState, key: tuple[str, str], qos: str) -> bool:
    return qos in state.inherited.get((*key, ""), {}).get("QOS", "").split(",")
