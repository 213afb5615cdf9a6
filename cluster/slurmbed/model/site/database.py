"""The accounts and QOS of the model's database."""

from collections.abc import Sequence
from typing import Any

from slurmbed.base.text import encode
from slurmbed.model.site import accounts, dumps
from slurmbed.model.site.accounts import DUMP, OWN_ACCOUNT, Commands, admits, lineage
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Definition
from slurmbed.model.site.saved_state import resource_commands
from slurmbed.model.spec.site import SiteOptions


class Database:
    """The site's exports where it gave them, or else whatever its partitions name."""

    def __init__(self, editor: Editor, options: SiteOptions) -> None:
        self._editor = editor
        self._cluster = editor.site.value("clustername").lower()
        path = options.accounts
        dump = dumps.read_dump(path, self._cluster) if path else dumps.Dump()
        capture = options.capture and read_capture(options.capture)
        self._resources = resource_commands(capture, self._cluster) if capture else []
        self._dump, self.users = dump, sorted(dump.users)
        self._qos = dump.defined_qos | (dumps.read_qos(options.qos) if options.qos else {})
        self._qos_known = bool(options.qos or self._qos)
        named = [] if self._qos_known else self._named("qos", "allowqos", "denyqos")
        for name in [*named, *sorted(dump.named_qos)]:
            self._qos.setdefault(name, {})

        def rank(name: str) -> tuple[bool, ...]:
            # A site shuts an account by setting one of its limits to zero.
            limits = dump.accounts[name].items()
            shut = any(value == "0" and key.startswith(("max", "grp")) for key, value in limits)
            return name == "root", shut, name not in dump.with_users

        made = [OWN_ACCOUNT, *self._named("allowaccounts", "denyaccounts")]
        self._accounts = sorted(dump.accounts, key=rank) or made

    def account_for(self, partition: Definition) -> str | None:
        """Return an account that may use a partition, if there is one."""
        lines = (lineage(name, self._dump.parents) for name in self._accounts)
        return next((line[0] for line in lines if admits(partition.items, "Accounts", line)), None)

    def qos_for(self, partition: Definition, account: str) -> str | None:
        """Return the QOS that a job must ask for, if the usual one will not do."""
        listed = self._dump.qos_of(account, "qos") or ["normal"]
        held = self._dump.qos_of(account, "defaultqos")
        held += sorted(listed, key=lambda name: name != "normal")
        for name in [*held, *map(str.lower, partition.items("allowqos")), *self._qos, "ordinary"]:
            if admits(partition.items, "Qos", [name]):
                return None if name == held[0] == "normal" else name
        return None

    def missing_accounts(self, partition: Definition) -> list[str]:
        allowed = partition.items("allowaccounts")
        return [name for name in allowed if name.lower() not in self._accounts]

    def commands(self, users: Commands, more_qos: Sequence[str] = ()) -> tuple[Commands, Commands]:
        """Return sacctmgr's commands for before and after slurmctld starts, with those for `users`.

        To slurmctld, a partition that names a missing QOS is fatal. Limits come after, as they can
        name resources that it stores. The editor gets the dump that the commands load.
        """
        before, after = accounts.add_qos([*self._qos, *more_qos]) + self._resources, []
        for name, limits in self._qos.items():
            tracked = (self._tracked(f"{key}={value}") for key, value in limits.items())
            if settings := list(filter(None, tracked)):
                after.append(["modify", "qos", name, "set", *settings])
        if not self._dump.text:
            return before + accounts.add_accounts(self._accounts) + users, after
        self._editor.files[DUMP] = encode(self._tracked(self._dump.text))
        # Of the cluster's own QOS, a load keeps only those that it did not have before.
        if set(own := self._dump.qos_of("root", "qos")) - {"normal"}:
            after.append(["modify", "cluster", self._cluster, "set", f"qos={','.join(own)}"])
        return before, [*after, ["load", f"file={DUMP}"], *users]

    def options(self, host: str, grants: Sequence[tuple[str, str | None]]) -> dict[str, Any]:
        """Return the `accounting` option, in which user1 has these accounts and QOS."""
        usual = self._accounts[0]
        own = list(dict.fromkeys([usual, *(account for account, _ in grants)]))
        granted = list(dict.fromkeys(qos for _, qos in grants if qos))
        users = accounts.add_users(["user1"], own, granted, f"defaultaccount={usual}")
        before, after = self.commands(users + accounts.add_users(["user2"], [usual]), granted)
        if granted and "user1" in self.users:
            # Adding a user leaves alone the associations that the dump has made.
            after.append(["modify", "user", "user1", "set", f"qos+={','.join(granted)}"])
        self._explain(own, granted)
        return {"host": host, "before": before, "after": after}

    def _tracked(self, text: str) -> str:
        """Leave out limits on resources that slurm.conf does not track, which sacctmgr refuses."""
        pair = self._editor.site.setting("accountingstoragetres")
        text, gone = dumps.without_untracked(text, pair.items if pair else [])
        for name in gone:
            message = f"limits on {name} are left out: it is not tracked"
            self._editor.note(pair, message, "those limits")
        return text

    def _explain(self, own: Sequence[str], granted: Sequence[str]) -> None:
        note, where = self._editor.note, self._editor.site.setting("accountingstoragetype")
        message = "the model has its own slurmdbd and database"
        note(where, message, "the site's database", inherent=True)
        unknown = "whether they exist at the site, and their limits"
        if not self._dump.text:
            names = ", ".join(self._accounts)
            note(where, f"without --accounts, these accounts are made: {names}", unknown)
        if not self._qos_known and self._qos:
            note(where, f"without --qos, these QOS are made: {', '.join(self._qos)}", unknown)
        given = f" and the QOS {','.join(granted)}" if granted else ""
        note(where, f"user1 is given the accounts {','.join(own)}{given}")

    def _named(self, *keys: str) -> list[str]:
        """Return the names that the partitions give for these keys."""
        names = map(str.lower, self._editor.site.layout.named(*keys))
        return [name for name in dict.fromkeys(names) if name != "n/a"]
