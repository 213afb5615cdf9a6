"""Tell a host's own processes from those that were left on it, and kill the latter."""

import os
import time

from .system import CARRIED, DAEMONS, LIB, NAME, SHARED, Damage, read

# Killed, these leave the other side retrying for seconds.
_SLURM = ("slurmstepd", "srun", "salloc")
# The stages of a login through the engine.
_LOGINS = ("runc:", "ssh-server", "sshd")
SIGKILL = 9

_AWAKE = [node for node in CARRIED if not os.path.exists(f"{SHARED}/halted/{node}")]
# The name, host and last pid of each daemon that should be running here.
SUPERVISED = [
    (name, host, int(read(f"{SHARED}/hosts/{host}/{name}.pid") or 0))
    for name in DAEMONS
    for host in (_AWAKE if CARRIED and name != "munged" else [NAME])
]


class Process:
    def __init__(self, pid: int, status: str) -> None:
        name, _, rest = status.partition("(")[2].rpartition(")")
        fields = rest.split()
        self.pid, self.name, self.state = pid, name, fields[0]
        self.parent, self.group, self.session = map(int, fields[1:4])
        # By a signal, or by a debugger.
        self.is_stopped, self.nice = self.state in "Tt", int(fields[16])

    def runs(self, words: str) -> bool:
        return words in read(f"/proc/{self.pid}/cmdline")


def table() -> dict[int, Process]:
    found = {int(pid): read(f"/proc/{pid}/stat") for pid in os.listdir("/proc") if pid.isdigit()}
    processes = (Process(pid, status) for pid, status in found.items() if status)
    return {process.pid: process for process in processes if process.state != "Z"}


def kill_strays(*, sparing_slurm: bool = False) -> None:
    """Kill the strays, and any that they started meanwhile."""
    for _ in range(1000):
        doomed = _strays(table())
        if sparing_slurm:
            # What root runs for a step, such as a cleanup hook's command, is left to finish.
            doomed = [p for p in doomed if p.name not in _SLURM and not _is_roots(p)]
        if not doomed:
            return
        for process in doomed:
            try:  # noqa: SIM105
                os.kill(process.pid, SIGKILL)
            except ProcessLookupError:
                pass
        time.sleep(0.002)
    raise Damage(f"SIGKILL does not end {doomed[0].name}")


def _strays(processes: dict[int, Process]) -> list[Process]:
    """Return the processes that belong to neither the start-up, a daemon nor slurmbed's logins."""
    pids = {pid: name for name, _, pid in SUPERVISED}
    sessions = {
        process.session
        for process in processes.values()
        if (not process.parent and process.name.startswith(_LOGINS))
        or (process.name == "everywhere" and process.runs(f"{LIB}/everywhere"))
        or (process.name == "bash" and _holds_lock(process))
        # With cgroup v2 this one holds the steps' cgroup.
        or (process.name == "slurmstepd" and process.runs("\0infinity"))
    }

    def serves(process: Process | None) -> bool:
        while process and process.name != "slurmstepd" and pids.get(process.parent) != "sshd":
            # The start-up, whose request this is, has one process group for all that it starts.
            if process.group == os.getpgrp() or process.pid in pids:
                return True
            process = processes.get(process.parent)
        return False

    return [
        process
        for process in processes.values()
        if process.pid != 1 and process.session not in sessions and not serves(process)
    ]


def _holds_lock(process: Process) -> bool:
    """Say whether this is the shell in which a reset holds the cluster's lock, at descriptor 9."""
    try:
        return os.readlink(f"/proc/{process.pid}/fd/9") == f"{SHARED}/lock" and _is_roots(process)
    except OSError:
        return False


def _is_roots(process: Process) -> bool:
    return "\nUid:\t0\t" in read(f"/proc/{process.pid}/status")
