"""Complete the roots of a carrier's light nodes, which light/roots has laid out."""

import os

from . import BIND, NODEV, NOEXEC, NOSUID, RECURSIVE, mount_at

_ROOTS = "slurmbed-nodes"
_SHM = "dev/shm"
_NAMED = ("etc/hostname", "proc/sys/kernel/hostname")


def mount() -> None:
    """Mount in each root what the nodes share, and a /dev/shm and a name of the node's own."""
    with open(f"{_ROOTS}/.layout", "rb") as file:
        entries = os.fsdecode(file.read()).split("\0")
    shared = [entry.removeprefix("shared /") for entry in entries if entry.startswith("shared /")]
    # A reset's walk through the carrier's files stops at a mount.
    _bind(_ROOTS, _ROOTS)
    for node in os.listdir(f"{_ROOTS}/.names"):
        root = f"{_ROOTS}/{node}"
        # df and its like expect a mount at the root.
        _bind(root, root)
        for path in shared:
            _bind(path, f"{root}/{path}")
        for path in _NAMED:
            _bind(f"{_ROOTS}/.names/{node}", f"{root}/{path}")
        _mount_shm(root)


def _mount_shm(root: str) -> None:
    """Mount a /dev/shm like a container's, with what the user mounted or put in the carrier's."""
    mount_at(f"{root}/{_SHM}", "shm", "tmpfs", NOSUID | NODEV | NOEXEC, "mode=1777,size=64m")
    for entry in os.scandir(_SHM):
        (os.mkdir if entry.is_dir() else os.mknod)(f"{root}/{entry.path}")
        _bind(entry.path, f"{root}/{entry.path}")


def _bind(source: str, target: str) -> None:
    """Bind with the mounts below, by which the engine hides parts of /proc and /sys."""
    mount_at(target, source, flags=BIND | RECURSIVE)
