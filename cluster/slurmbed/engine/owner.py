"""The process that a cluster belongs to, named so that any other can tell if it is gone.

psutil will not do: its start times move with the clock, so a living owner could look like another.
"""

import os
import socket
from pathlib import Path


def identity() -> str:
    """Name this process: machine, boot, process namespace, pid and start time."""
    return " ".join([*_place(), str(os.getpid()), _started(os.getpid()) or ""])


def pid(owner: str) -> int:
    return int(owner.split(" ")[3])


def is_gone(owner: str) -> bool:
    """Say whether an owner has certainly ended. One that cannot be seen from here has not."""
    try:
        machine, boot, namespace, pid, started = owner.split(" ")
        now_started = _started(int(pid))
    except ValueError:
        return False
    our_machine, our_boot, our_namespace = _place()
    if machine != our_machine:
        return False
    return boot != our_boot or (namespace == our_namespace and now_started != started)


def _place() -> tuple[str, str, str]:
    machine = f"{socket.gethostname().replace(' ', '_')}/{_read('/etc/machine-id')}"
    pids = Path("/proc/self/ns/pid")
    namespace = os.readlink(pids) if pids.is_symlink() else ""
    return machine, _read("/proc/sys/kernel/random/boot_id"), namespace


def _started(pid: int) -> str | None:
    """Return when a process started, "" where the system does not say, or None if it ended."""
    if stat := _read(f"/proc/{pid}/stat"):
        fields = stat.rpartition(")")[2].split()
        return None if fields[0] == "Z" else fields[19]
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    except PermissionError:
        pass
    return ""


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""
