"""What a database is to hold, and whom a partition admits."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

DUMP = "/etc/slurmbed/accounts.cfg"
# The account of users that no export places.
OWN_ACCOUNT = "users"

# So many names fit in one argument.
_AT_ONCE = 500


@dataclass(frozen=True)
class Members:
    """Users who each get an association with every one of `accounts`, and these QOS as well."""

    users: Sequence[str]
    accounts: Sequence[str]
    qos: Sequence[str] = ()
    default_account: str = ""
    default_qos: str = ""

    def commands(self) -> list[list[str]]:
        settings = {
            "account": ",".join(self.accounts),
            "defaultaccount": self.default_account,
            "qos+": ",".join(self.qos),
            "defaultqos": self.default_qos,
        }
        return _add("user", self.users, *(f"{k}={value}" for k, value in settings.items() if value))


@dataclass(frozen=True)
class Accounts:
    """What is added to a database: QOS with their limits, accounts below root, and users."""

    qos: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    accounts: Sequence[str] = ()
    members: Sequence[Members] = ()
    # If the file `DUMP` is to be loaded: the cluster that it is of, and that cluster's own QOS.
    dumped_cluster: str | None = None
    cluster_qos: Sequence[str] = ()

    def before(self) -> list[list[str]]:
        """Return sacctmgr's commands for before slurmctld starts, to which a partition that names
        a missing QOS is fatal."""
        commands = _add("qos", [name for name in self.qos if name != "normal"])
        commands += _add("account", [name for name in self.accounts if name != "root"])
        return commands if self.dumped_cluster is not None else commands + self._enrol()

    def after(self) -> list[list[str]]:
        """Return the commands that set limits, which can name resources that slurmctld stores."""
        commands = [
            ["modify", "qos", name, "set", *(f"{key}={value}" for key, value in limits.items())]
            for name, limits in self.qos.items()
            if limits
        ]
        if self.dumped_cluster is None:
            return commands
        # Of the cluster's own QOS, a load keeps only those that it did not have before.
        if {*self.cluster_qos} - {"normal"}:
            held = f"qos={','.join(self.cluster_qos)}"
            commands.append(["modify", "cluster", self.dumped_cluster, "set", held])
        return [*commands, ["load", f"file={DUMP}"], *self._enrol()]

    def _enrol(self) -> list[list[str]]:
        return [command for members in self.members for command in members.commands()]


@dataclass(frozen=True)
class Admission:
    """Whom a partition admits. `listed` returns the items of one of its keys, and none for ALL."""

    listed: Callable[[str], Sequence[str]]

    def admits_groups(self, groups: Collection[str]) -> bool:
        allowed = self.listed("AllowGroups")
        return not allowed or any(group in groups for group in allowed)

    def admits_account(self, lineage: Collection[str]) -> bool:
        """The lists cover sub-accounts, so this takes an account's whole `lineage`."""
        return self._admits("Accounts", lineage)

    def admits_qos(self, name: str) -> bool:
        return self._admits("Qos", [name])

    def _admits(self, kind: str, names: Collection[str]) -> bool:
        if allowed := self.listed(f"Allow{kind}"):
            return any(name.lower() in names for name in allowed)
        return not any(name.lower() in names for name in self.listed(f"Deny{kind}"))


def lineage(account: str, parents: Mapping[str, str]) -> tuple[str, ...]:
    """Return an account and those above it. One that has no parent is below root."""
    line = [account]
    while (account := parents.get(account) or "root") not in line:
        line.append(account)
    return tuple(line)


def _add(kind: str, names: Sequence[str], *settings: str) -> list[list[str]]:
    names = list(dict.fromkeys(names))
    starts = range(0, len(names), _AT_ONCE)
    return [["add", kind, ",".join(names[at : at + _AT_ONCE]), *settings] for at in starts]
