"""Let a node manage the cgroups below its container's own."""

import os

from . import BIND, NODEV, NOEXEC, NOSUID, REMOUNT, mount_at

_TOP = "sys/fs/cgroup"


def mount(*controllers: str) -> None:
    """Make the one hierarchy of cgroup v2 writable, or else those of v1 that are named."""
    unified = os.path.exists(f"{_TOP}/cgroup.controllers")
    for path in [_TOP] if unified else [f"{_TOP}/{name}" for name in controllers]:
        mount_at(path, flags=REMOUNT | BIND | NOSUID | NODEV | NOEXEC)
