"""The users, accounts and QOS that a workload names and the site's exports lack."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from slurmbed.sites.controller.state import SlurmState
from slurmbed.sites.replay.records import RecordedJob

_OWN_ACCOUNT = "users"
_AT_ONCE = 500


@dataclass(frozen=True)
class Enrolment:
    """`commands` are sacctmgr's."""

    commands: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()


def enrol(jobs: Sequence[RecordedJob], reading: SlurmState, *, qos_known: bool) -> Enrolment:
    """If the site's QOS are known, one that it lacks is not made, and Slurm refuses its jobs."""
    if not reading.qos:
        return Enrolment()
    known = {(account, user) for account, user, _ in reading.own}
    usual = {user: each.get("Def Acct", "") for user, each in reading.users.items()}
    users: defaultdict[str, dict[str, None]] = defaultdict(dict)
    # A user's first account becomes the default, so jobs that name one come first.
    for job in sorted(jobs, key=lambda each: not each.account):
        user = job.user.lower()
        account = job.account.lower() or usual.get(user) or _OWN_ACCOUNT
        usual.setdefault(user, account)
        if (account, user) not in known:
            users[account][user] = None
    accounts = [name for name in users if (name, "") not in known]
    named = {job.qos.lower() for job in jobs} - {""}
    qos = [] if qos_known else sorted(named - {*reading.qos})
    held = ",".join([*reading.qos, *qos])
    commands = [["add", "qos", each] for each in _lists(qos)]
    commands += [["add", "account", each] for each in _lists(accounts)]
    for account, members in users.items():
        commands += [
            ["add", "user", e, f"account={account}", f"qos+={held}"] for e in _lists(members)
        ]
    made = {"users": {e for each in users.values() for e in each}, "accounts": accounts, "QOS": qos}
    notes = [_note(kind, names) for kind, names in made.items() if names]
    return Enrolment(commands, notes)


def _lists(names: Iterable[str]) -> list[str]:
    listed = [*names]
    return [",".join(listed[at : at + _AT_ONCE]) for at in range(0, len(listed), _AT_ONCE)]


def _note(kind: str, names: Collection[str]) -> str:
    some = ", ".join(sorted(names)[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)
    given = {
        "users": "in the accounts that their jobs name, with one share and every QOS",
        "accounts": "below root, with one share and no limit",
        "QOS": "with no priority and no limit",
    }
    return f"no export gives these {kind}, so they are made {given[kind]}: {some}"
