"""Steps that change the container's files and Unix accounts."""

import base64
import grp
import itertools
import pwd
from collections.abc import Mapping, Sequence
from pathlib import Path

_FIRST_ID = 20001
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


def add_users(users: Mapping[str, Sequence[str]]) -> None:
    """Make the Unix accounts that are missing. Each has a group of its own, and those given."""
    known = {user.pw_name for user in pwd.getpwall()}
    groups = {group.gr_name: (group.gr_gid, group.gr_mem) for group in grp.getgrall()}
    last = max(_FIRST_ID, *(gid for gid, _ in groups.values() if gid not in _TAKEN_IDS))
    free = (gid for gid in itertools.count(last + 1) if gid not in _TAKEN_IDS)
    with open("/etc/passwd", "a") as passwd:
        for name, own in users.items():
            for group in (name, *own):
                if group not in groups:
                    groups[group] = next(free), []
            for group in own:
                groups[group][1].append(name)
            if name not in known:
                gid = groups[name][0]
                uid = gid if gid >= _FIRST_ID else 1_000_000 + gid
                passwd.write(f"{name}:*:{uid}:{gid}::/tmp:/bin/sh\n")
    lines = (f"{name}:x:{gid}:{','.join(members)}\n" for name, (gid, members) in groups.items())
    Path("/etc/group").write_text("".join(lines))
