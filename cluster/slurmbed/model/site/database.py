"""The accounts and QOS of the model's database."""

from collections.abc import Sequence
from typing import Any

from slurmbed.model.site import accounts, dump_loading
from slurmbed.model.site.accounts import OWN_ACCOUNT, Commands, admits, lineage
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.capture_state import resource_commands
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.exported import RARE_COLUMNS, read_exports
from slurmbed.model.site.layout import Definition
from slurmbed.model.spec.site import SiteOptions


class Database:
    """The site's exports where it gave them, or else whatever its partitions name."""

    def __init__(self, editor: Editor, options: SiteOptions) -> None:
        self._editor = editor
        self._cluster = editor.site.value("clustername").lower()
        self._enforced = editor.site.value("accountingstorageenforce")
        self.exports = read_exports(editor.site, options)
        capture = options.capture and read_capture(options.capture)
        self._resources = resource_commands(capture, self._cluster) if capture else []
        self._dump = dump = self.exports.dump
        self.users = dump.users
        named = [*self._named("qos", "allowqos", "denyqos"), *sorted(dump.named_qos)]
        self._qos = self.exports.qos or {name: {} for name in named}
        of_accounts = dump.accounts
        with_users = {entry.account for entry in dump.associations if entry.user}

        def rank(name: str) -> tuple[bool, ...]:
            # A site shuts an account by setting one of its limits to zero.
            limits = of_accounts[name].items()
            shut = any(value == "0" and key.startswith(("max", "grp")) for key, value in limits)
            return name == "root", shut, name not in with_users

        made = [OWN_ACCOUNT, *self._named("allowaccounts", "denyaccounts")]
        self._accounts = sorted(of_accounts, key=rank) or made

    def account_for(self, partition: Definition) -> str | None:
        """Return an account that may use a partition, if there is one."""
        lines = (lineage(name, self._dump.parents) for name in self._accounts)
        return next((line[0] for line in lines if admits(partition.items, "Accounts", line)), None)

    def qos_for(self, partition: Definition, account: str) -> str | None:
        """Return the QOS that a job must ask for, if the usual one will not do."""
        listed = self._dump.qos_of(account, "qos") or ["normal"]
        held = self._dump.qos_of(account, "defaultqos")
        held += sorted(listed, key=lambda name: name != "normal")
        made = [] if self.exports.qos else ["ordinary"]
        for name in [*held, *self._qos, "normal", *made]:
            if admits(partition.items, "Qos", [name]):
                return None if name == held[0] == "normal" else name
        return None

    def has_qos_for(self, partition: Definition) -> bool:
        """Say whether a partition's AllowQos, if it has one, names a QOS that exists."""
        allowed = partition.items("allowqos")
        return not allowed or any(name.lower() in (*self._qos, "normal") for name in allowed)

    @property
    def usual_account(self) -> str:
        return self._accounts[0]

    def commands(self, users: Commands, more_qos: Sequence[str] = ()) -> tuple[Commands, Commands]:
        """Return sacctmgr's commands for before and after slurmctld starts, with those for `users`.

        To slurmctld, a partition that names a missing QOS is fatal. Limits come after, as they can
        name resources that it stores. The editor gets the dump that the commands load.
        """
        before, after = accounts.add_qos([*self._qos, *more_qos]) + self._resources, []
        for name, limits in self._qos.items():
            if settings := [f"{key}={value}" for key, value in limits.items()]:
                after.append(["modify", "qos", name, "set", *settings])
        self._note_gaps()
        if not self._dump.associations:
            return before + accounts.add_accounts(self._accounts) + users, after
        files, loads = dump_loading.plan(self._dump, self._cluster)
        self._editor.files |= files
        return before, [*after, *loads, *users]

    def options(self, host: str, grants: Sequence[tuple[str, str | None]]) -> dict[str, Any]:
        """Return the `accounting` option, in which user1 has these accounts and QOS."""
        usual = self.usual_account
        own = list(dict.fromkeys([usual, *(account for account, _ in grants)]))
        granted = list(dict.fromkeys(qos for _, qos in grants if qos))
        users = self._enrol("user1", own, granted) + self._enrol("user2", [usual], [])
        before, after = self.commands(users, granted)
        if granted and "user1" in self.users:
            # Adding a user leaves alone the associations that the dump has made.
            after.append(["modify", "user", "user1", "set", f"qos+={','.join(granted)}"])
        self._explain(own, granted)
        return {"host": host, "before": before, "after": after}

    def _enrol(self, user: str, own: Sequence[str], granted: Sequence[str]) -> Commands:
        """Return the commands that add a user of the model. The first account is the default."""
        # sacctmgr adds nobody who lacks the default QOS, which an account itself may.
        defaults = (
            name
            for account in own
            for name in self._dump.qos_of(account, "defaultqos")
            if name not in self._dump.qos_of(account, "qos")
        )
        settings = [f"defaultaccount={own[0]}", *accounts.wckey_for(self._enforced)]
        return accounts.add_users([user], own, dict.fromkeys([*granted, *defaults]), *settings)

    def _note_gaps(self) -> None:
        note, site = self._editor.note, self._editor.site
        for omitted in self.exports.omitted:
            if omitted.kind == "resource":
                message = f"limits on {omitted.name} are left out: it is not tracked"
                note(site.setting("accountingstoragetres"), message, "those limits")
            else:
                message = (
                    f"the QOS {omitted.name} is taken from the associations: the list lacks it"
                )
                note(site.setting("accountingstoragetype"), message, "that QOS")
        if columns := ", ".join(RARE_COLUMNS[key] for key in self.exports.unknown_columns):
            message = f"the QOS list has no {columns}, so these are taken as not set"
            note(site.setting("accountingstoragetype"), message)

    def _explain(self, own: Sequence[str], granted: Sequence[str]) -> None:
        note, where = self._editor.note, self._editor.site.setting("accountingstoragetype")
        message = "the model has its own slurmdbd and database"
        note(where, message, "the site's database", inherent=True)
        unknown = "whether they exist at the site, and their limits"
        if not self._dump.associations:
            names = ", ".join(self._accounts)
            note(where, f"without --accounts, these accounts are made: {names}", unknown)
        if not self.exports.qos and self._qos:
            note(where, f"without --qos, these QOS are made: {', '.join(self._qos)}", unknown)
        given = f" and the QOS {','.join(granted)}" if granted else ""
        note(where, f"user1 is given the accounts {','.join(own)}{given}")

    def _named(self, *keys: str) -> list[str]:
        """Return the names that the partitions give for these keys."""
        names = map(str.lower, self._editor.site.layout.named(*keys))
        return [name for name in dict.fromkeys(names) if name != "n/a"]
