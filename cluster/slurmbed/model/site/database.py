"""The accounts and QOS of the model's database."""

from collections.abc import Iterable
from typing import Any

from slurmbed.base.text import encode
from slurmbed.model.site import dumps
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout, Record
from slurmbed.model.spec.site import SiteOptions

DUMP = "/etc/slurmbed/accounts.cfg"
MODIFY_QOS = ["modify", "qos"]
_OWN_ACCOUNT = "users"


class Database:
    """The site's exports where it gave them, or else whatever its partitions name."""

    def __init__(self, editor: Editor, layout: Layout, options: SiteOptions) -> None:
        self._editor, self._layout = editor, layout
        self._cluster = cluster = editor.site.value("clustername").lower()
        self._dump = dumps.read_dump(options.accounts, cluster) if options.accounts else None
        self._qos = dict(self._dump.defined_qos) if self._dump else {}
        self._qos |= dumps.read_qos(options.qos) if options.qos else {}
        self._qos_known = bool(options.qos or self._qos)
        named = self._named("allowaccounts", "denyaccounts")
        self._accounts = list(self._dump.accounts) if self._dump else [_OWN_ACCOUNT, *named]
        if dump := self._dump:
            # A site shuts an account by setting one of its limits to zero.
            self._accounts.sort(
                key=lambda name: (
                    name == "root",
                    any(v == "0" for k, v in dump.accounts[name].items() if k[:3] in "max grp"),
                    name not in dump.with_users,
                )
            )

    @property
    def users(self) -> list[str]:
        """The dump's users."""
        return sorted(self._dump.users) if self._dump else []

    def account_for(self, partition: Record) -> str | None:
        """Return an account that may use a partition, if there is one."""
        allowed = [name.lower() for name in partition.items("allowaccounts")]
        denied = [] if allowed else [name.lower() for name in partition.items("denyaccounts")]
        for account in self._accounts:
            line = self._lineage(account)
            if (not allowed or line & {*allowed}) and not line & {*denied}:
                return account
        return None

    def qos_for(self, partition: Record, account: str) -> str | None:
        """Return the QOS that a job must ask for, if the usual one will not do."""
        allowed = dumps.qos_names(",".join(partition.items("allowqos")))
        denied = [] if allowed else dumps.qos_names(partition.value("denyqos"))
        held = ["normal"]
        if self._dump:
            default = dumps.qos_names(self._dump.inherited(account, "defaultqos"))
            listed = dumps.qos_names(self._dump.inherited(account, "qos")) or held
            held = default + sorted(listed, key=lambda name: name != "normal")
        for name in [*held, *allowed, *self._all_qos(), "ordinary"]:
            if (not allowed or name in allowed) and name not in denied:
                return None if name == held[0] == "normal" else name
        return None

    def missing_accounts(self, partition: Record) -> list[str]:
        return [
            name for name in partition.items("allowaccounts") if name.lower() not in self._accounts
        ]

    def options(self, host: str, grants: Iterable[tuple[str, str | None]]) -> dict[str, Any]:
        """Return the `accounting` option, in which user1 has these accounts and QOS."""
        grants = list(grants)
        granted = list(dict.fromkeys(qos for _, qos in grants if qos))
        names = [name for name in dict.fromkeys([*self._all_qos(), *granted]) if name != "normal"]
        # A partition that names a missing QOS is fatal, so the names come before slurmctld. The
        # limits come after it, as they can name resources that it has yet to register.
        before = [["add", "qos", ",".join(names)]] if names else []
        after = [
            [*MODIFY_QOS, name, "set", *settings]
            for name, limits in self._qos.items()
            if (settings := [*filter(None, (self._tracked(f"{k}={v}") for k, v in limits.items()))])
        ]
        if self._dump:
            self._editor.files[DUMP] = encode(self._tracked(self._dump.text))
            # Of the cluster's own QOS, a load keeps only those that it did not have before.
            if {*(held := dumps.qos_names(self._dump.inherited("root", "qos")))} - {"normal"}:
                after.append(["modify", "cluster", self._cluster, "set", f"qos={','.join(held)}"])
            after.append(["load", f"file={DUMP}"])
        else:
            own = [name for name in dict.fromkeys(self._accounts) if name != "root"]
            before.append(["add", "account", ",".join(own)])
        usual = self._accounts[0]
        accounts = ",".join(dict.fromkeys([usual, *(account for account, _ in grants)]))
        extra = [f"qos+={','.join(granted)}"] if granted else []
        enrol = after if self._dump else before
        enrol.append(
            ["add", "user", "user1", f"account={accounts}", f"defaultaccount={usual}", *extra]
        )
        enrol.append(["add", "user", "user2", f"account={usual}"])
        self._explain(accounts, granted)
        return {"host": host, "before": before, "after": after}

    def _tracked(self, text: str) -> str:
        """Leave out limits on resources that slurm.conf does not track, which sacctmgr refuses."""
        pair = self._editor.site.setting("accountingstoragetres")
        text, gone = dumps.without_untracked(text, pair.items if pair else [])
        for name in gone:
            self._editor.note(
                pair, f"limits on {name} are left out: it is not tracked", "those limits"
            )
        return text

    def _explain(self, accounts: str, granted: list[str]) -> None:
        editor = self._editor
        where = editor.site.setting("accountingstoragetype")
        editor.note(where, "the model has its own slurmdbd and database", "the site's database")
        if not self._dump:
            message = f"without --accounts, these accounts are made: {', '.join(self._accounts)}"
            editor.note(where, message, "whether they exist at the site, and their limits")
        if not self._qos_known and (names := self._all_qos()):
            message = f"without --qos, these QOS are made: {', '.join(names)}"
            editor.note(where, message, "whether they exist at the site, and their limits")
        given = f" and the QOS {','.join(granted)}" if granted else ""
        editor.note(where, f"user1 is given the accounts {accounts}{given}")

    def _all_qos(self) -> list[str]:
        named = [] if self._qos_known else self._named("qos", "allowqos", "denyqos")
        in_dump = sorted(self._dump.named_qos) if self._dump else []
        return list(dict.fromkeys([*self._qos, *named, *in_dump]))

    def _named(self, *keys: str) -> list[str]:
        partitions = self._layout.partitions.values()
        names = (name.lower() for each in partitions for key in keys for name in each.items(key))
        return [name for name in dict.fromkeys(names) if name != "n/a"]

    def _lineage(self, account: str) -> set[str]:
        """Return an account and those above it, as a partition's lists cover sub-accounts."""
        parents, line = self._dump.parents if self._dump else {}, {account}
        while (account := parents.get(account, "root")) not in line:
            line.add(account)
        return line
