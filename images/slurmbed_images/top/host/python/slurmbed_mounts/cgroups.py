"""Let a node manage the cgroups below its container's own."""

import os

from . import BIND, NODEV, NOEXEC, NOSUID, REMOUNT, mount_at

_TOP = "sys/fs/cgroup"


def mount(*controllers: str) -> None:
    """Make the one hierarchy of cgroup v2 writable, or else those of v1 that are named."""
    unified = os.path.exists(f"{_TOP}/cgroup.controllers")
    for path in [_TOP] if unified else [hierarchy(_TOP, name) for name in controllers]:
        mount_at(path, flags=REMOUNT | BIND | NOSUID | NODEV | NOEXEC)


def hierarchy(top: str, controller: str) -> str:
    """Return the mount point of a v1 controller, which may share one, as in `cpu,cpuacct`.

    No link is followed: the host can write to `top`, and could point one at /proc/sys. It can
    neither make nor move a mount point.
    """
    for entry in os.scandir(top):
        mounted = entry.stat(follow_symlinks=False).st_dev != os.stat(top).st_dev
        if mounted and controller in entry.name.split(","):
            return entry.path
    raise OSError(f"the engine has not mounted the cgroup controller {controller}")
