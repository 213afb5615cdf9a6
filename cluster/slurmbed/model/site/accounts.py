"""sacctmgr's commands that add QOS, accounts and users, and whom a site admits."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

Commands = list[list[str]]

DUMP = "/etc/slurmbed/accounts.cfg"
# The account of users that no export places.
OWN_ACCOUNT = "users"

# So many names fit in one argument.
_AT_ONCE = 500
# The rules that each item of AccountingStorageEnforce turns on.
_IMPLIED = {
    "1": "associations",
    "associations": "associations",
    "2": "associations limits",
    "limits": "associations limits",
    "safe": "associations limits safe",
    "qos": "associations qos",
    "wckeys": "associations wckeys",
    "all": "associations limits safe qos wckeys",
}


def add_qos(names: Iterable[str]) -> Commands:
    return _add("qos", (name for name in names if name != "normal"))


def add_accounts(names: Iterable[str]) -> Commands:
    """Return the commands that add these accounts below root."""
    return _add("account", (name for name in names if name != "root"))


def add_users(
    names: Iterable[str], accounts: Sequence[str], qos: Iterable[str] = (), *settings: str
) -> Commands:
    """Return the commands that give each user an association with every one of `accounts`, with
    these QOS as well, and sacctmgr's other `settings`."""
    more = [f"qos+={listed}"] if (listed := ",".join(qos)) else []
    return _add("user", names, f"account={','.join(accounts)}", *more, *settings)


def enforced(setting: str) -> set[str]:
    """Return the rules that a value of AccountingStorageEnforce turns on, also by implication."""
    items = (item.strip() for item in setting.lower().split(","))
    return {rule for item in items for rule in _IMPLIED.get(item, "").split()}


def wckey_for(setting: str) -> list[str]:
    """Return the settings that give a new user a WCKey, if AccountingStorageEnforce demands one."""
    return [f"defaultwckey={OWN_ACCOUNT}"] if "wckeys" in enforced(setting) else []


def admits(listed: Callable[[str], Sequence[str]], kind: str, names: Collection[str]) -> bool:
    """Say whether a partition admits one of these `Accounts` or `Qos`. `listed` returns the items
    of one of its keys, and none for ALL. They cover sub-accounts, so give a whole `lineage`."""
    if allowed := listed(f"Allow{kind}"):
        return any(name.lower() in names for name in allowed)
    return not any(name.lower() in names for name in listed(f"Deny{kind}"))


def lineage(account: str, parents: Mapping[str, str]) -> tuple[str, ...]:
    """Return an account and those above it. One that has no parent is below root."""
    line = [account]
    while (account := parents.get(account) or "root") not in line:
        line.append(account)
    return tuple(line)


def _add(kind: str, names: Iterable[str], *settings: str) -> Commands:
    names = list(dict.fromkeys(names))
    starts = range(0, len(names), _AT_ONCE)
    return [["add", kind, ",".join(names[at : at + _AT_ONCE]), *settings] for at in starts]
