"""What a host's start-up and its daemons make, beside the image's files and the plan's."""

import os

from .system import AT_START, DAEMONS, HERE, NAME, OWN, SHARED, read

CONF_DIR, SPOOL = "/etc/slurm", "/var/spool/slurmd"
# Whatever is no older than this file was there before any daemon or login.
BOOTED = f"{OWN}/booted"
# The mounts that start empty, with their modes.
SCRATCH = {"/dev/shm": 0o1777, SPOOL: 0o755}

CGROUPS = "SLURMBED_CGROUPS" in os.environ
# Commands look in the first for the files that a daemon fetched. slurmd links it to the second.
FETCHED, CONF_CACHE = "/run/slurm/conf", f"{SPOOL}/conf-cache"
_DEVICES = os.environ.get("SLURMBED_DEVICES", "").split()
_SLURM_KEY = "SLURMBED_SLURM_KEY" in os.environ
_SACK = ["/run/slurm/sack.socket"] if _SLURM_KEY else []
_SLURM = 64030
# What a daemon makes for all users as it starts.
OFFERED = {
    "devices": _DEVICES,
    "munged": ["/run/munge/munge.socket.2"],
    "sackd": _SACK,
    "slurmd": [*_DEVICES, *_SACK],
}
# The rest of what it makes, unless it holds that open.
_PRIVATE = {
    "mariadbd": ["/run/mysqld"],
    "munged": ["/run/munge/munged.pid"],
    "sackd": [FETCHED],
    "slurmctld": ["/run/slurmctld/slurmctld.pid"],
    "sshd": ["/run/sshd.pid"],
    "slurmd": [
        *(FETCHED, "/run/slurmd.pid", CONF_CACHE, f"{SPOOL}/hwloc_topo_whole.xml"),
        *(f"{SPOOL}/cred_state{suffix}" for suffix in ("", ".new", ".old")),
    ],
}


def daemons_files() -> set[str]:
    made = (each.get(name, []) for name in DAEMONS for each in (OFFERED, _PRIVATE))
    return {"/run/boot-time", *job_folders(), *(path for paths in made for path in paths)}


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
    given = {}
    if _SLURM_KEY:
        given[f"{CONF_DIR}/slurm.key"] = 0o600, _SLURM, _SLURM
        given["/run/slurmdbd"] = 0o755, _SLURM, _SLURM
        given["/run/slurm"] = 0o755, 0 if "slurmd" in DAEMONS else _SLURM, _SLURM
    if CGROUPS:
        given |= {"/run/slurmbed": (0o700, 0, 0), "/run/user": (0o1777, 0, 0)}
    return given


def links() -> dict[str, str]:
    log = {"/var/log/slurm/slurmctld.log": f"{HERE}/slurmctld.log"}
    return log if "slurmctld" in DAEMONS else {}
