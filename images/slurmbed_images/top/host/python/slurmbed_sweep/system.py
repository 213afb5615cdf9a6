"""The host that a sweep runs on."""

import os

LIB, SHARED, OWN = "/usr/lib/slurmbed", "/var/lib/slurmbed", "/etc/slurmbed"
NAME = os.environ.get("HOSTNAME") or os.uname().nodename
HERE = f"{SHARED}/hosts/{NAME}"
DAEMONS = os.environ.get("SLURMBED_DAEMONS", "").split()
# The light nodes of a carrier, whose sweep is theirs too.
CARRIED = os.environ.get("SLURMBED_CARRIES", "").split()[1:]
# Each of them has its root in this folder.
ROOTS = "/slurmbed-nodes"
# With a suffix, each of the files that note-start writes.
AT_START = f"{OWN}/at-start"


class Damage(Exception):
    """A change that only a new boot undoes."""


def read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def listing(folder: str) -> list[str]:
    """Return the paths in a folder, which may have gone."""
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except OSError:
        return []


def run(*argv: str) -> str:
    """Return what a program prints, whatever its status."""
    ours, theirs = os.pipe()
    wiring = [(os.POSIX_SPAWN_DUP2, theirs, 1), (os.POSIX_SPAWN_OPEN, 2, "/dev/null", os.O_RDWR, 0)]
    child = os.posix_spawnp(argv[0], argv, os.environ, file_actions=wiring)
    os.close(theirs)
    with open(ours, errors="replace") as output:
        printed = output.read()
    os.waitpid(child, 0)
    return printed


def call(function: str, *arguments: object, uid: int = 0) -> None:
    """Call the C library, for what `os` lacks."""
    import ctypes

    os.seteuid(uid)
    failed = getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments)
    os.seteuid(0)
    if failed:
        raise Damage(f"{function}{arguments} fails: {os.strerror(ctypes.get_errno())}")
