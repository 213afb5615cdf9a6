"""What a process inherits, and root can change from outside: its limits and its scheduling."""

import os

from .system import AT_START, CARRIED, read

Settings = dict[str, tuple[object, ...]]

# The soft limits that a daemon raises to the hard ones as it starts.
_SERVERS = ("open files", "core file size", "stack size", "data size")
_RAISED = {
    "slurmctld": _SERVERS,
    "slurmdbd": _SERVERS,
    "slurmd": ("open files", "core file size", "cpu time"),
}
_FILES = ("oom_score_adj", "coredump_filter")
# In /proc/PID/stat after the name: the nice value, the real-time priority and the policy.
_SCHEDULING = (16, 37, 38)


def of_start_up() -> str | None:
    """Name a setting that the host's start-up no longer has. The sweep inherits from it."""
    return _first_difference(_inherited(f"{AT_START}."), _inherited("/proc/self/"))


def of_daemon(name: str, pid: int) -> str | None:
    """Name a setting that a daemon, or one of its threads, would not have after a new start."""
    wanted = _of_process(f"{AT_START}.")
    for limit in _RAISED.get(name, ()):
        hard = wanted[f"limit on {limit}"][1]
        wanted[f"limit on {limit}"] = hard, hard
    if name == "munged":
        wanted["limit on core file size"] = "0", "0"
    if CARRIED:
        del wanted["limit on file locks"]  # It says which light node a process belongs to.
    if differing := _first_difference(wanted, _of_process(f"/proc/{pid}/")):
        return differing
    ours = _of_thread(0)
    for thread in os.listdir(f"/proc/{pid}/task"):
        try:
            if differing := _first_difference(ours, _of_thread(int(thread))):
                return differing
        except ProcessLookupError:
            pass
    return None


def _inherited(prefix: str) -> Settings:
    fields = read(f"{prefix}stat").rpartition(")")[2].split()
    allowed = read(f"{prefix}status").partition("Cpus_allowed_list:")[2].split()[:1]
    scheduling = tuple(fields[at] for at in _SCHEDULING)
    return {**_of_process(prefix), "scheduling": scheduling, "CPU affinity": tuple(allowed)}


def _of_process(prefix: str) -> Settings:
    # The columns are the name after "Max ", the soft limit, the hard one and the unit.
    lines = read(f"{prefix}limits").splitlines()[1:]
    found: Settings = {
        f"limit on {line[4:25].strip()}": tuple(line[25:].split()[:2]) for line in lines
    }
    return found | {name: (read(prefix + name).strip(),) for name in _FILES}


def _of_thread(thread: int) -> Settings:
    return {
        "scheduling": (os.getpriority(os.PRIO_PROCESS, thread), os.sched_getscheduler(thread)),
        "CPU affinity": tuple(sorted(os.sched_getaffinity(thread))),
    }


def _first_difference(wanted: Settings, found: Settings) -> str | None:
    return next((name for name in wanted if found.get(name) != wanted[name]), None)
