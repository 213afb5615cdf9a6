"""What a host's start-up and its daemons make, beside the image's files and the plan's."""

import os

from .system import AT_START, CARRIED, DAEMONS, HERE, NAME, OWN, SHARED, read

CONF_DIR, SPOOL = "/etc/slurm", "/var/spool/slurmd"
# Whatever is no older than this file was there before any daemon or login.
BOOTED = f"{OWN}/booted"
# The mounts that start empty, with their modes.
SCRATCH = {"/dev/shm": 0o1777, SPOOL: 0o755}

CGROUPS = "SLURMBED_CGROUPS" in os.environ
# Commands look here for the files that a daemon fetched. slurmd links it to its spool.
FETCHED = "/run/slurm/conf"
_DEVICES = os.environ.get("SLURMBED_DEVICES", "").split()
_SLURM_KEY = "SLURMBED_SLURM_KEY" in os.environ
SLURM = 64030
_SPOOLED = ("conf-cache", "hwloc_topo_whole.xml", "cred_state", "cred_state.new", "cred_state.old")


def spool(host: str) -> str:
    return f"{SPOOL}/{host}" if "SLURMBED_BLOCKS" in os.environ else SPOOL


def offered(daemon: str, host: str) -> list[str]:
    """Return what a daemon makes for all users as it starts."""
    sack = [f"{spool(host) if CARRIED else '/run/slurm'}/sack.socket"] if _SLURM_KEY else []
    return {
        "devices": _DEVICES,
        "munged": ["/run/munge/munge.socket.2"],
        "sackd": sack,
        "slurmd": [*_DEVICES, *sack],
    }.get(daemon, [])


def daemons_files() -> set[str]:
    """Return all that the daemons make, but for what they hold open."""
    made = {*job_folders()}
    for host in CARRIED or [NAME]:
        run = spool(host) if CARRIED else "/run"
        private = {
            "mariadbd": ["/run/mysqld"],
            "munged": ["/run/munge/munged.pid"],
            "sackd": [FETCHED],
            "slurmctld": ["/run/slurmctld/slurmctld.pid"],
            "sshd": [f"{run}/sshd.pid"],
            "slurmd": [FETCHED, "/run/slurmd.pid", *(f"{spool(host)}/{n}" for n in _SPOOLED)],
        }
        made.add(f"{run}/boot-time")
        made.update(path for d in DAEMONS for path in (*offered(d, host), *private.get(d, [])))
    return made


def slurms_file(name: str) -> str:
    """Return the text of a file beside the slurm.conf that this host's commands read."""
    return read(f"{CONF_DIR if os.path.exists(f'{CONF_DIR}/slurm.conf') else FETCHED}/{name}")


def job_folders() -> list[str]:
    """Return where slurmd keeps the jobs' private /tmp, which it may mount on itself."""
    settings = (word.partition("=") for word in slurms_file("job_container.conf").split())
    paths = (value for key, _, value in settings if key.lower() == "basepath")
    return [path.replace("%n", NAME).replace("%h", NAME).rstrip("/") for path in paths]


def written() -> dict[str, str]:
    """Return the content of the files that the start-up or the engine wrote."""
    key = read(f"{SHARED}/keys/munge.key")
    return {
        "/etc/hostname": f"{NAME}\n",
        "/etc/hosts": read(f"{SHARED}/etc/hosts"),
        "/etc/resolv.conf": read(f"{AT_START}.resolv.conf"),
        "/etc/passwd": read(f"{AT_START}.passwd"),
        "/etc/group": read(f"{AT_START}.group"),
        "/etc/munge/munge.key": key,
        **({f"{CONF_DIR}/slurm.key": key} if _SLURM_KEY else {}),
    }


def access() -> dict[str, tuple[int, int, int]]:
    """Return the mode, owner and group of what the start-up gave others than the image has."""
    given = {spool(host): (0o755, 0, 0) for host in CARRIED or [NAME]}
    if _SLURM_KEY:
        given[f"{CONF_DIR}/slurm.key"] = 0o600, SLURM, SLURM
        given["/run/slurmdbd"] = 0o755, SLURM, SLURM
        given["/run/slurm"] = 0o755, 0 if "slurmd" in DAEMONS else SLURM, SLURM
    if CGROUPS:
        given |= {"/run/slurmbed": (0o700, 0, 0), "/run/user": (0o1777, 0, 0)}
    return given


def links() -> dict[str, str]:
    log = {"/var/log/slurm/slurmctld.log": f"{HERE}/slurmctld.log"}
    return log if "slurmctld" in DAEMONS else {}
