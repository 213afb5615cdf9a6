"""Change files and folders back, one at a time."""

import os
import stat

# The others belong to the engine's machine, such as SELinux's label.
_USERS_ATTRIBUTES = ("user.", "trusted.", "security.capability", "system.posix_acl_")


def above(paths: set[str]) -> set[str]:
    """Return every folder on the way to these paths."""
    return {path[:end] for path in paths for end in range(1, len(path)) if path[end] == "/"}


def remove(path: str, mounts: set[str]) -> None:
    """Remove a file or a tree, but for mounts and the way to them."""
    if path in mounts:
        return
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
    elif not empty(path, mounts):
        os.rmdir(path)


def empty(folder: str, mounts: set[str]) -> list[str]:
    """Remove what a folder holds, and return what had to stay."""
    for name in os.listdir(folder):
        remove(f"{folder}/{name}", mounts)
    return os.listdir(folder)


def attributes(path: str) -> list[str]:
    """Return the names of a path's extended attributes, as far as a host can set them."""
    try:
        return [name for name in os.listxattr(path) if name.startswith(_USERS_ATTRIBUTES)]
    except OSError:
        return []  # The file system has none.


def set_access(path: str, mode: int, uid: int = 0, gid: int = 0) -> None:
    """Give a path this mode and owner, and no extended attribute. What is right stays as it is."""
    status = os.lstat(path)
    if moved := (status.st_uid, status.st_gid) != (uid, gid):
        os.lchown(path, uid, gid)
    if stat.S_ISLNK(status.st_mode):
        return
    for name in (listed := attributes(path)):
        os.removexattr(path, name)
    if moved or listed or stat.S_IMODE(status.st_mode) != stat.S_IMODE(mode):
        os.chmod(path, stat.S_IMODE(mode))
