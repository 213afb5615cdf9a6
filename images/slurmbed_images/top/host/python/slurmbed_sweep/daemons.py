"""Find the daemons that are not as they started."""

import os
import stat

from . import layout, processes
from .system import CARRIED, DAEMONS, SHARED, Damage, hosts_of, listing, read, run

# Below this level slurmd does not log that it was given other flags.
_INFO = 3


def check(level: str) -> None:
    running = processes.table()
    for pid, name in processes.daemon_pids().items():
        if pid not in running or running[pid].state == "T":
            raise Damage(f"{name} does not run")
        # Each thread has a priority of its own. Their group covers them all.
        if os.getpriority(os.PRIO_PROCESS, pid) != os.nice(0):
            os.setpriority(os.PRIO_PGRP, running[pid].group, os.nice(0))
    for name in DAEMONS:
        for host in hosts_of(name):
            for path in layout.offered(name, host):
                if not _is_open_to_all(path):
                    print("restart", name, host)
                    if os.path.lexists(path):
                        os.unlink(path)
    for host in hosts_of("slurmd"):
        if not _logs_as_configured(host, level):
            print("restart slurmd", host)


def held_files() -> set[str]:
    """Return the files that daemons write to, and the sockets at which they listen."""
    held = {line.split(None, 7)[-1] for line in read("/proc/net/unix").splitlines()}
    for pid in processes.daemon_pids():
        for descriptor in listing(f"/proc/{pid}/fd"):
            try:
                if os.lstat(descriptor).st_mode & stat.S_IWUSR:
                    held.add(os.readlink(descriptor))
            except FileNotFoundError:
                pass
    return {path for path in held if path.startswith("/") and not path.startswith("/dev/")}


def _is_open_to_all(path: str) -> bool:
    return os.path.exists(path) and os.stat(path).st_mode & 0o006 == 0o006


def _logs_as_configured(host: str, level: str) -> bool:
    """slurmd tells its level when asked, but its flags only to its log."""
    if int(level) < _INFO or "Set DebugFlags to" in read(f"{SHARED}/hosts/{host}/slurmd.log"):
        return False
    if CARRIED:
        return True  # To ask each would take longer than to tell all, which the reset does.
    if not layout.slurms_file("slurm.conf"):
        return False  # scontrol would search for ten seconds.
    lines = map(str.split, run("scontrol", "show", "slurmd").splitlines())
    return ["Slurmd", "Debug", "=", level] in lines
