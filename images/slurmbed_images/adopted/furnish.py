"""Give a user's base the accounts, folders and programs that slurmbed's own image has."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

LIB = Path("/usr/lib/slurmbed")
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# The ids of Debian's image, so that a shared volume means the same to both.
USERS = {"root": 0, "munge": 990, "slurm": 64030}
# Only their names matter.
NEEDED = {"sshd": 64032, "nobody": 65534}
# These would tell Slurm of another cluster, or belong to a login.
DROPPED = re.compile(r"SLURM_CONF(_SERVER)?|HOME|HOSTNAME|USER|LOGNAME|SHELL|TERM|PWD")
_SBIN = ("dnsmasq", "ip", "mariadbd", "munged", "nft")
_PRIVATE = ("patchelf", "sshd", "sshd-auth", "sshd-session")


def add_accounts() -> None:
    def user(name: str, uid: int) -> str:
        home = "/home/root:/bin/bash" if name == "root" else "/nonexistent:/bin/false"
        return f"{name}:*:{uid}:{uid}::{home}"

    for table, line in (("passwd", user), ("group", "{}:x:{}:".format)):
        file = Path("/etc", table)
        theirs = file.read_text(errors="surrogateescape").splitlines() if file.exists() else []
        kept = [each for each in theirs if each.partition(":")[0] not in USERS]
        names = {each.partition(":")[0] for each in kept}
        ours = USERS | {name: uid for name, uid in NEEDED.items() if name not in names}
        # The first line with an id names it.
        lines = [*(line(name, uid) for name, uid in ours.items()), *kept]
        file.write_text("".join(f"{each}\n" for each in lines), errors="surrogateescape")
    # sshd turns away an account that is locked here, and a cluster has no use for passwords.
    if (shadow := Path("/etc/shadow")).exists():
        shadow.write_bytes(re.sub(rb"(?m)^([^:\n]*):[^:\n]*", rb"\1:*", shadow.read_bytes()))
    # No directory server is within a cluster's reach.
    switch = Path("/etc/nsswitch.conf")
    switch.unlink(missing_ok=True)
    switch.write_text("passwd: files\ngroup: files\nhosts: files dns\n")


def keep_environment() -> None:
    """Store the base's variables for commands and builds, and its library path for daemons too."""
    pairs = (each.partition("=") for each in json.loads((LIB / "adopted/env.json").read_text()))
    env = {
        name: value
        for name, _, value in pairs
        if name.isidentifier() and value.isprintable() and not DROPPED.fullmatch(name)
    }
    env["PATH"] = ":".join(filter(None, dict.fromkeys(f"{env.get('PATH', '')}:{PATH}".split(":"))))
    if not shutil.which("python3", path=env["PATH"]):
        # The kit's stands in, so this is where pip puts commands.
        env["PATH"] += f":{LIB}/conda/bin"
    (LIB / "environment").write_text("".join(f"{k}={v}\n" for k, v in env.items()))
    if (folders := env.get("LD_LIBRARY_PATH")) and (
        ldconfig := shutil.which("ldconfig", path=PATH)
    ):
        with open("/etc/ld.so.conf", "a") as file:
            print("", *filter(os.path.isabs, folders.split(":")), sep="\n", file=file)
        subprocess.run([ldconfig], check=True)


def fill_gaps() -> None:
    """Put each program that is missing where a package, installed later, would replace it."""

    def link(place: Path, name: str) -> None:
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.unlink(missing_ok=True)
            place.symlink_to(LIB / "bin" / name)

    for name in set(os.listdir(LIB / "bin")) - set(_PRIVATE):
        if not shutil.which(name, path=PATH):
            link(Path("/usr/sbin" if name in _SBIN else "/usr/bin", name), name)
    for place in map(Path, ("/bin/bash", "/bin/sh", "/bin/true", "/bin/false", "/usr/bin/env")):
        link(place, place.name)


def main() -> None:
    add_accounts()
    keep_environment()
    fill_gaps()
    for folder in map(Path, ("/tmp", "/var/tmp", "/run/lock")):
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o1777)
    if not os.path.lexists("/var/run"):
        os.symlink("/run", "/var/run")
    (LIB / "libfaketimeMT.so.1").symlink_to(LIB / "any/libfaketimeMT.so.1")
    shutil.rmtree(LIB / "adopted")


if __name__ == "__main__":
    main()
