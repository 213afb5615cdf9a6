"""The users, accounts and QOS that a workload names and the site's exports lack."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from slurmbed.model.site.accounts import OWN_ACCOUNT, add_accounts, add_qos, add_users, wckey_for
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.workload.records import RecordedJob


def enrol(
    jobs: Sequence[RecordedJob], state: SiteState, *, qos_known: bool
) -> tuple[Sequence[Sequence[str]], list[str]]:
    """Return the sacctmgr commands that add them, and notes that tell of it.

    If the site's QOS are known, none is made, and Slurm refuses the jobs of one that it lacks.
    """
    if not state.qos:
        return [], []
    known = {(account, user) for account, user, _ in state.own}
    usual = {user: row.get("Def Acct", "") for user, row in state.users.items()}
    users: defaultdict[str, dict[str, None]] = defaultdict(dict)
    # A user's first account becomes the default, so jobs that name one come first.
    for job in sorted(jobs, key=lambda job: not job.account):
        user = job.user.lower()
        account = job.account.lower() or usual.get(user) or OWN_ACCOUNT
        usual.setdefault(user, account)
        if (account, user) not in known:
            users[account][user] = None
    accounts = [name for name in users if (name, "") not in known]
    named = {job.qos.lower() for job in jobs} - {""}
    qos = [] if qos_known else sorted(named - {*state.qos})
    commands = add_qos(qos) + add_accounts(accounts)
    wckey = wckey_for(state.settings.get("AccountingStorageEnforce", ""))
    for account, names in users.items():
        commands += add_users(names, [account], [*state.qos, *qos], *wckey)
    everyone = {user for names in users.values() for user in names}
    made = [
        ("users", everyone, "in the accounts that their jobs name, with one share and every QOS"),
        ("accounts", accounts, "below root, with one share and no limit"),
        ("QOS", qos, "with no priority and no limit"),
    ]
    notes = [
        f"no export gives these {kind}, so they are made {how}: {_some(names)}"
        for kind, names, how in made
        if names
    ]
    return commands, notes


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(sorted(names)[:5]) + more
