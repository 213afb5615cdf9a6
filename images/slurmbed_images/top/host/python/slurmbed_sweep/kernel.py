"""What the kernel keeps for a host: its mounts, name, cgroups and System V objects."""

import os

from . import layout
from .system import AT_START, NAME, Damage, call, read

_MNT_DETACH, _IPC_RMID = 2, 0
_CGROUPS, _LASTING = "/sys/fs/cgroup", ("init.scope", "system.slice", "slurm")


def mount_points() -> set[str]:
    """Return every mount's place. A user's may be anywhere, and from the homes' own disk."""
    return {point for point, _ in _mounts("/proc/self/mountinfo").values()}


def is_layered() -> bool:
    """Say whether the host's root is an overlay on its image."""
    return " / overlay " in read("/proc/mounts")


def undo_mounts() -> None:
    before, now = _mounts(f"{AT_START}.mounts"), _mounts("/proc/self/mountinfo")
    for number, mount in before.items():
        if now.get(number) != mount:
            raise Damage(f"the mount at {mount[0]} was changed")
    for number, (point, _) in reversed(now.items()):
        if number not in before and point not in layout.job_folders():
            call("umount2", os.fsencode(point), _MNT_DETACH)


def undo_name() -> None:
    if os.uname().nodename != NAME:
        call("sethostname", NAME.encode(), len(NAME))


def remove_cgroups() -> None:
    """Remove all but the start-up's and Slurm's, and those of jobs whose slurmstepd was killed."""
    for folder, _, _ in os.walk(_CGROUPS, topdown=False) if layout.CGROUPS else ():
        lasting = any(name.startswith(_LASTING) for name in folder.split("/"))
        if (not lasting or "/job_" in folder) and not os.path.ismount(folder):
            os.rmdir(folder)


def remove_ipc() -> None:
    for kind, arguments in (("shm", [_IPC_RMID]), ("msg", [_IPC_RMID]), ("sem", [0, _IPC_RMID])):
        rows = [line.split() for line in read(f"/proc/sysvipc/{kind}").splitlines()]
        for row in rows[1:]:
            # Here root may remove only its own.
            call(f"{kind}ctl", int(row[1]), *arguments, None, uid=int(row[rows[0].index("uid")]))


def _mounts(path: str) -> dict[str, tuple[str, str]]:
    """Return each mount's place and options by its id, oldest first."""
    mounts = {}
    for line in filter(None, read(path).split("\n")):
        number, _, _, _, point, options, *_ = line.split(" ")
        first, *escaped = point.split("\\")
        mounts[number] = first + "".join(chr(int(e[:3], 8)) + e[3:] for e in escaped), options
    return mounts
