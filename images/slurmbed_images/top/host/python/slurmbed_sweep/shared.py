"""The volumes that all hosts share. One host clears them, once no host has a process left."""

import os

from . import kernel, layout, tree
from .system import NAME, SHARED, Damage, listing, read, run

_MODES = {"": 0o755, "etc": 0o755, "hosts": 0o755, "up": 0o755, "requests": 0o700}


def undo(names: str, *folders: str) -> None:
    """Empty the homes and these folders, and then do as `undo_own`."""
    mounts = kernel.mount_points()
    _empty_homes(mounts)
    for folder in folders:
        tree.empty(folder, mounts)
        tree.set_access(folder, 0o1777)
    undo_own(names)


def undo_own(names: str) -> None:
    """Clear slurmbed's volume of all but `names`, empty its logs, and print the trace's size."""
    mounts = kernel.mount_points()
    for path in listing(SHARED):
        if os.path.basename(path) not in names.split():
            tree.remove(path, mounts)
    for name, mode in _MODES.items():
        tree.set_access(f"{SHARED}/{name}", mode)
    if os.path.exists(f"{SHARED}/state"):
        tree.set_access(f"{SHARED}/state", 0o700, layout.SLURM, layout.SLURM)
    _check_unchanged()
    for host in listing(f"{SHARED}/hosts"):
        for path in listing(host):
            if path.endswith((".log", ".out")):
                os.truncate(path, 0)
    print(os.stat(f"{SHARED}/trace.jsonl").st_size)


def wipe(lock: str, *folders: str) -> None:
    """Make volumes as new. This runs in a container that has no other mount."""
    for folder in folders:
        for path in set(listing(folder)) - {lock}:
            if os.path.isdir(path):
                # It copes with any depth.
                run("rm", "-rf", "--", path)
            else:
                os.unlink(path)
        if left := set(listing(folder)) - {lock}:
            raise SystemExit(f"cannot remove {left.pop()}")
        tree.set_access(folder, 0o755)


def _check_unchanged() -> None:
    # Each of these folders is complete before a marker is made.
    for name, marker in (("etc", "logins"), ("keys", "logins"), ("ssh", f"sshd.{NAME}")):
        if os.path.exists(f"{SHARED}/up/{marker}"):
            complete = os.stat(f"{SHARED}/up/{marker}").st_ctime_ns
            for path in (*listing(f"{SHARED}/{name}"), f"{SHARED}/{name}"):
                if os.lstat(path).st_ctime_ns > complete:
                    raise Damage(f"{path} was changed")


def _empty_homes(mounts: set[str]) -> None:
    tree.empty("/home", mounts)
    homes = {"/home": (0o755, 0, 0), "/home/root": (0o700, 0, 0)}
    for line in read(f"{SHARED}/etc/passwd").splitlines():
        _, _, uid, gid, _, home, _ = line.split(":")
        homes[home] = 0o755, int(uid), int(gid)
    for home, access in homes.items():
        if home == "/home" or home not in mounts:
            os.makedirs(home, exist_ok=True)
            tree.set_access(home, *access)
