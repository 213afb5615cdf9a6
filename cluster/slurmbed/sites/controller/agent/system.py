"""Steps that change the container's files and Unix accounts."""

import base64
import grp
import itertools
import pwd
from collections.abc import Mapping, Sequence
from pathlib import Path

_FIRST_ID, _MAPPED = 20001, 65534
# Those of nobody and slurm.
_TAKEN_IDS = (65534, 64030)


def write_files(files: Mapping[str, tuple[str, int]]) -> None:
    """Write each path anew, given its content in base64 and its mode."""
    for name, (content, mode) in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(base64.b64decode(content))
        path.chmod(mode)


def add_users(
    users: Mapping[str, Sequence[str]],
    ids: Mapping[str, Sequence[int]] | None = None,
    gids: Mapping[str, int] | None = None,
) -> None:
    """Make the Unix accounts that are missing, and put each in its groups.

    A user in `ids` has that uid and gid, and a group in `gids` that gid, unless it is taken or
    beyond what a rootless engine maps. Any other user has a group of its own.
    """
    known = {user.pw_name: user.pw_uid for user in pwd.getpwall()}
    groups = {group.gr_name: (group.gr_gid, group.gr_mem) for group in grp.getgrall()}
    uids, used_gids = {*known.values()}, {gid for gid, _ in groups.values()}
    for name, gid in (gids or {}).items():
        if name not in groups and gid < _MAPPED and gid not in used_gids:
            groups[name] = gid, []
            used_gids.add(gid)
    given = {name: pair for name, pair in (ids or {}).items() if max(pair) < _MAPPED}
    taken = {*_TAKEN_IDS, *uids, *used_gids, *itertools.chain(*given.values())}
    free = (number for number in itertools.count(_FIRST_ID) if number not in taken)

    for name in itertools.chain(gids or (), *users.values()):
        if name not in groups:
            groups[name] = next(free), []
    with open("/etc/passwd", "a") as passwd:
        for name, own in users.items():
            if name not in known:
                if name in given and given[name][0] not in uids:
                    uid, gid = given[name]
                else:
                    # A group of that name may have rights that this user lacks.
                    uid = gid = next(free)
                    groups.setdefault(name, (gid, []))
                uids.add(uid)
                passwd.write(f"{name}:*:{uid}:{gid}::/tmp:/bin/sh\n")
            for joined in own:
                groups[joined][1].append(name)
    lines = (f"{name}:x:{gid}:{','.join(members)}\n" for name, (gid, members) in groups.items())
    Path("/etc/group").write_text("".join(lines))
