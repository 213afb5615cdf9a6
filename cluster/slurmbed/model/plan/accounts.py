"""Users and groups, which are the same on every host."""

import itertools
import re

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import SLURM_UID, USER
from slurmbed.model.spec.accounts import ACCOUNT_NAME, SYSTEM_USERS
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import Shared

_FIRST_UID = 1001
_FIRST_GID = 5001
SYSTEM_UIDS = {*range(200), *range(990, 1000), SLURM_UID, 65534}
# Groups that every Debian has, under ids that never change.
_SYSTEM_GROUPS = {
    **{"root": 0, "daemon": 1, "bin": 2, "sys": 3, "adm": 4, "tty": 5, "disk": 6, "lp": 7},
    **{"mail": 8, "news": 9, "uucp": 10, "man": 12, "proxy": 13, "kmem": 15, "dialout": 20},
    **{"fax": 21, "voice": 22, "cdrom": 24, "floppy": 25, "tape": 26, "sudo": 27, "audio": 29},
    **{"dip": 30, "www-data": 33, "backup": 34, "operator": 37, "list": 38, "irc": 39, "src": 40},
    **{"shadow": 42, "utmp": 43, "video": 44, "sasl": 45, "plugdev": 46, "staff": 50, "games": 60},
    **{"users": 100, "munge": 990, "slurm": SLURM_UID, "nogroup": 65534},
}


def uids(spec: Spec) -> dict[str, int]:
    """Return the id of each ordinary user, which is also that of the user's own group."""
    fixed = _fixed_uids(spec)
    names = dict.fromkeys(["user1", "user2", *(user.name for user in spec.users), *fixed])
    free = (uid for uid in itertools.count(_FIRST_UID) if uid not in fixed.values())
    return {name: fixed.get(name) or next(free) for name in names}


def mount_owner(spec: Spec) -> int | None:
    """Return the uid of the account that is to own what is mounted, if anything is."""
    if not spec.mounts and not spec.workdir:
        return None
    known = uids(spec)
    owner = (spec.workdir or spec.mounts[0]).owner[1]
    return owner if owner in known.values() else known[USER]


def _fixed_uids(spec: Spec) -> dict[str, int]:
    """Return the ids that the user gave, and those that let accounts write to what is mounted."""
    fixed: dict[str, int] = {}
    for user in spec.users:
        if user.uid in SYSTEM_UIDS or user.uid in fixed.values():
            raise SpecError(f"the uid {user.uid} of {user.name!r} belongs to another account")
        if user.uid is not None:
            fixed[user.name] = user.uid
    owners = [("user1", mount.owner[1]) for mount in spec.mounts]
    if spec.workdir:
        # Tools ask Slurm about the jobs of the name they run under.
        name, uid = spec.workdir.owner
        usable = re.fullmatch(ACCOUNT_NAME, name) and name not in SYSTEM_USERS
        owners.insert(0, (name if usable else "user1", uid))
    for name, uid in owners:
        if uid not in SYSTEM_UIDS and uid not in fixed.values():
            fixed.setdefault(name, uid)
    return fixed


def add(draft: Draft) -> None:
    spec = draft.spec
    users = uids(spec)
    if taken := sorted(SYSTEM_USERS & set(users)):
        raise SpecError(f"the user {taken[0]!r} is a system account, which every host has")
    members: dict[str, list[str]] = {name: [] for name in (*users, *spec.groups)}
    for user in spec.users:
        for group in dict.fromkeys(user.groups):
            members.setdefault(group, []).append(user.name)
    free = (gid for gid in itertools.count(_FIRST_GID) if gid not in users.values())
    known = _SYSTEM_GROUPS | users
    gids = {name: known[name] if name in known else next(free) for name in members}

    tables = {
        "passwd": [f"{name}:*:{uid}:{uid}::/home/{name}:/bin/bash" for name, uid in users.items()],
        "group": [f"{name}:x:{gid}:{','.join(members[name])}" for name, gid in gids.items()],
    }
    for name, lines in tables.items():
        file = File("".join(f"{line}\n" for line in lines).encode())
        draft.hosts[spec.controller].files[f"{Shared.ETC}/{name}"] = file
