"""Users and groups, which are the same on every host."""

from slurmbed.errors import SpecError
from slurmbed.plan.draft import Draft
from slurmbed.plan.model import SHARED, File
from slurmbed.spec.model import Spec

_FIRST_UID = 1001
_FIRST_GID = 5001
_SYSTEM_USERS = (
    "root daemon bin sys sync games man lp mail news uucp proxy www-data backup list irc _apt "
    "nobody sshd munge slurm slurmrestd mysql"
)


def uids(spec: Spec) -> dict[str, int]:
    """Return the id of each ordinary user, which is also that of the user's own group."""
    names = dict.fromkeys(["user1", "user2", *(user.name for user in spec.users)])
    return {name: uid for uid, name in enumerate(names, _FIRST_UID)}


def add(draft: Draft) -> None:
    spec = draft.spec
    users = uids(spec)
    if taken := sorted(set(_SYSTEM_USERS.split()) & set(users)):
        raise SpecError(f"the user {taken[0]!r} is a system account, which every host has")
    members: dict[str, list[str]] = {name: [] for name in (*users, *spec.groups)}
    for user in spec.users:
        for group in user.groups:
            members.setdefault(group, []).append(user.name)
    shared = [name for name in members if name not in users]
    gids = users | {name: gid for gid, name in enumerate(shared, _FIRST_GID)}

    tables = {
        "passwd": [f"{name}:*:{uid}:{uid}::/home/{name}:/bin/bash" for name, uid in users.items()],
        "group": [f"{name}:x:{gid}:{','.join(members[name])}" for name, gid in gids.items()],
    }
    for name, lines in tables.items():
        file = File("".join(f"{line}\n" for line in lines).encode())
        draft.hosts[spec.controller].files[f"{SHARED}/etc/{name}"] = file
