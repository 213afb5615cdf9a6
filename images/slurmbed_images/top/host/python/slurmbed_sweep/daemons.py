"""Find the daemons that are not as they started."""

import os
import stat

from . import layout, processes, roots, settings
from .processes import SUPERVISED
from .system import CARRIED, SHARED, Damage, listing, read, run

# Below this level slurmd does not log that it was given other flags.
_INFO = 3
# These hold the cluster's state, and the others take as long to notice their restart as to boot.
_CENTRAL = ("mariadbd", "slurmctld", "slurmdbd")

_restarting: set[tuple[str, str]] = set()


def check_running() -> dict[int, processes.Process]:
    """Have the daemons restarted that died or were stopped. Return the host's processes."""
    running = processes.table()
    for name, host, pid in SUPERVISED:
        if pid not in running or running[pid].is_stopped:
            _restart(name, host, "does not run")
            if pid in running:
                # It would sit out the time that SIGTERM gives it.
                os.kill(running.pop(pid).pid, processes.SIGKILL)
    return running


def check_processes() -> None:
    """Have the daemons restarted that do not run, or whose limits or scheduling were changed."""
    if changed := settings.of_start_up():
        raise Damage(f"the host's start-up has another {changed}")
    running = check_running()
    for name, host, pid in (daemon for daemon in SUPERVISED if daemon[2] in running):
        helpers = [p.pid for p in running.values() if (p.parent, p.name) == (pid, "slurmscriptd")]
        for member in (pid, *helpers):
            if changed := settings.of_daemon(name, member):
                _restart(name, host, f"has another {changed}")
    for process in running.values():
        if process.is_stopped:
            raise Damage(f"{process.name} was stopped")
        # Later commands come through the logins that are open now.
        if process.name.startswith("sshd") and process.nice != os.nice(0):
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0))


def _restart(name: str, host: str, why: str) -> None:
    if name in _CENTRAL:
        raise Damage(f"{name} {why}")
    _restarting.add((name, host))
    print("restart", name, host)


def check(level: str) -> None:
    """Have the daemons restarted that lack their sockets or devices, or log in another way."""
    for name, host, _ in SUPERVISED:
        for path in layout.offered(name, host):
            if not _is_open_to_all(path):
                _restart(name, host, f"has lost {path}")
                if os.path.lexists(path):
                    os.unlink(path)
        if name == "slurmd" and not _logs_as_configured(host, level):
            _restart(name, host, "logs in another way")


def held_files() -> set[str]:
    """Return the files that daemons write to, and the sockets at which they listen."""
    held = {line.split(None, 7)[-1] for line in read("/proc/net/unix").splitlines()}
    for _, _, pid in SUPERVISED:
        for descriptor in listing(f"/proc/{pid}/fd"):
            try:
                if os.lstat(descriptor).st_mode & stat.S_IWUSR:
                    held.add(roots.as_seen_within(os.readlink(descriptor)))
            except FileNotFoundError:
                pass
    return {path for path in held if path.startswith("/") and not path.startswith("/dev/")}


def _is_open_to_all(path: str) -> bool:
    return os.path.exists(path) and os.stat(path).st_mode & 0o006 == 0o006


def _logs_as_configured(host: str, level: str) -> bool:
    if {("slurmd", host), ("munged", host)} & _restarting:
        return False  # To ask would take seconds.
    # slurmd tells its level when asked, but its flags only to its log.
    if int(level) < _INFO or "Set DebugFlags to" in read(f"{SHARED}/hosts/{host}/slurmd.log"):
        return False
    if CARRIED:
        return True  # To ask each would take longer than to tell all, which the reset does.
    if not layout.slurms_file("slurm.conf"):
        return False  # scontrol would search for ten seconds.
    lines = map(str.split, run("scontrol", "show", "slurmd").splitlines())
    return ["Slurmd", "Debug", "=", level] in lines
