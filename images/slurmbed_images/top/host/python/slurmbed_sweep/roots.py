"""Give the roots of a carrier's light nodes their own files, as the carrier has them.

A node's root is a folder of the carrier's. light/roots decides which paths in it are the node's
own copies, and which are the carrier's, mounted there.
"""

import os
import stat

from . import tree
from .layout import BOOTED
from .system import CARRIED, ROOTS, read

# "own PATH" or "shared PATH", each ended by a NUL. A folder comes before what it holds.
LAYOUT = f"{ROOTS}/.layout"
# What each node has as its /etc/hostname.
NAMES = f"{ROOTS}/.names"
SHM = "/dev/shm"


def undo(mounts: set[str], spared: set[str]) -> None:
    """Undo what has changed in each root since the boot. New files stay only at `spared` paths."""
    booted = os.stat(BOOTED).st_ctime_ns
    entries = (entry.partition(" ") for entry in read(LAYOUT).split("\0")[:-1])
    layout = {path: kind for kind, _, path in entries}
    own = [*(path for path, kind in layout.items() if kind == "own"), SHM]
    kept = layout.keys() | spared
    for node in CARRIED:
        root = f"{ROOTS}/{node}"
        for path in own:
            if not _is_untouched(root + path, booted):
                copy(path, root + path, mounts)
                if stat.S_ISDIR(os.lstat(root + path).st_mode):
                    _remove_added(root, path, kept, mounts)
        if not _is_untouched(f"{NAMES}/{node}", booted):
            write_name(node)


def as_seen_within(path: str) -> str:
    """Return a path of the carrier's without the node's root that it may start with."""
    return "/" + "".join(path.split("/", 3)[3:]) if path.startswith(f"{ROOTS}/") else path


def copy(source: str, target: str, mounts: set[str]) -> None:
    """Make `target` the same file or link as `source`, or a folder with the same access."""
    status = os.lstat(source)
    is_folder = stat.S_ISDIR(status.st_mode)
    if os.path.lexists(target) and not (is_folder and stat.S_ISDIR(os.lstat(target).st_mode)):
        tree.remove(target, mounts)
    if is_folder:
        os.makedirs(target, exist_ok=True)
    elif stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(source), target)
    else:
        with open(source, "rb") as original, open(target, "xb") as file:
            file.write(original.read())
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    tree.set_access(target, status.st_mode, status.st_uid, status.st_gid)


def write_name(node: str) -> None:
    with open(f"{NAMES}/{node}", "w") as file:
        file.write(f"{node}\n")
    tree.set_access(file.name, 0o644)


def _is_untouched(path: str, booted: int) -> bool:
    try:
        return os.lstat(path).st_ctime_ns <= booted
    except FileNotFoundError:
        return False


def _remove_added(root: str, folder: str, kept: set[str], mounts: set[str]) -> None:
    for name in os.listdir(root + folder):
        if (path := os.path.join(folder, name)) not in kept:
            tree.remove(root + path, mounts)
