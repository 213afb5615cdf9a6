"""A host's part of a reset. It runs on every host at once, so it imports next to nothing.

sweep tasks    kill what users started, but let Slurm's own processes end by themselves
sweep host     kill all but the daemons, empty the temporary folders, and print what else may
               have changed: "daemon NAME", "file DIGEST PATH", "folder ours|other PATH/" with
               "holds PATH" for each of its entries, and nft's tables
sweep shared   empty the homes and the logs, and print the size of the trace
"""

import os
import stat
import sys
import time

LIB, SHARED = "/usr/lib/slurmbed", "/var/lib/slurmbed"
HERE = f"{SHARED}/hosts/{os.uname().nodename}"
TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock")
# Daemons or the host's start-up write to the first four. The others hold hundreds of links.
UNWATCHED = {"/run", "/var", "/tmp", "/etc/slurmbed", "/etc/alternatives", "/etc/ssl/certs"}
MADE = {"/etc/passwd": "etc/passwd", "/etc/munge/munge.key": "keys/munge.key"}
# To look at every file of the image would take as long as a boot.
DEPTH, WATCHED_IN_FULL = 3, "/etc/"
# Killed, these leave the other side retrying for seconds.
SLURM = ("slurmstepd", "srun", "salloc")
SIGKILL = 9


def read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


class Process:
    def __init__(self, pid: int, status: str) -> None:
        name, _, rest = status.partition("(")[2].rpartition(")")
        fields = rest.split()
        self.pid, self.name, self.state = pid, name, fields[0]
        self.parent, self.session = int(fields[1]), int(fields[3])


def processes() -> dict[int, Process]:
    found = {int(pid): read(f"/proc/{pid}/stat") for pid in os.listdir("/proc") if pid.isdigit()}
    table = (Process(pid, status) for pid, status in found.items() if status)
    return {each.pid: each for each in table if each.state != "Z"}


def daemons() -> dict[str, int]:
    names = (name for name in os.listdir(HERE) if name.endswith(".pid"))
    return {name[:-4]: int(read(f"{HERE}/{name}") or 0) for name in names}


def strays(table: dict[int, Process]) -> list[Process]:
    """Return all but the host's start-up, its daemons, and the ways in with this request."""
    supervisors = {table[pid].parent for pid in daemons().values() if pid in table} - {1}
    own = {1, os.getsid(0)} | {
        each.session
        for each in table.values()
        if each.name == "everywhere" and f"{LIB}/everywhere" in read(f"/proc/{each.pid}/cmdline")
    }

    def serves(process: Process | None) -> bool:
        while process and process.pid not in supervisors and process.name != "slurmstepd":
            process = table.get(process.parent)
        return process is not None and process.pid in supervisors

    return [
        each
        for each in table.values()
        if each.parent and each.session not in own and not each.name.startswith("sshd")
        if not serves(each)
    ]


def kill(spare: tuple[str, ...]) -> None:
    """Kill the strays, and any that they started meanwhile."""
    for _ in range(1000):
        table = processes()
        doomed = [each for each in strays(table) if each.name not in spare]
        if spare:
            # What root runs for a step, such as a cleanup hook's command, is left to finish.
            doomed = [each for each in doomed if not is_roots(each)]
        if not doomed:
            return
        for each in doomed:
            try:  # noqa: SIM105
                os.kill(each.pid, SIGKILL)
            except ProcessLookupError:
                pass
        time.sleep(0.002)
    sys.exit(f"SIGKILL does not end {doomed[0].name}")


def is_roots(process: Process) -> bool:
    return "\nUid:\t0\t" in read(f"/proc/{process.pid}/status")


def mount_points() -> set[str]:
    """A user's own folder may be mounted anywhere, and from the same disk as the homes."""
    points = set()
    for line in read("/proc/mounts").split("\n")[:-1]:
        first, *escaped = line.split(" ")[1].split("\\")
        points.add(first + "".join(chr(int(each[:3], 8)) + each[3:] for each in escaped))
    return points


def empty(folder: str, mounts: set[str], keep_before: int = 0) -> None:
    """Remove what a folder holds, but for mounts, the way to them, and what the image brought."""
    for entry in list(os.scandir(folder)):
        if entry.path in mounts:
            continue
        old = entry.stat(follow_symlinks=False).st_ctime_ns <= keep_before
        if entry.is_dir(follow_symlinks=False):
            empty(entry.path, mounts, keep_before)
            if not old and not os.listdir(entry.path):
                os.rmdir(entry.path)
        elif not old:
            os.unlink(entry.path)


def changed(folder: str, depth: int, skip: set[str], since: int) -> list[str]:
    found = []
    for entry in os.scandir(folder):
        if (path := entry.path) not in skip:
            status = entry.stat(follow_symlinks=False)
            is_folder = stat.S_ISDIR(status.st_mode)
            if is_folder and (depth > 1 or f"{path}/".startswith(WATCHED_IN_FULL)):
                found += changed(path, depth - 1, skip, since)
            if status.st_ctime_ns > since:
                found.append(f"{path}/" if is_folder else path)
    return found


def sweep_host() -> None:
    kill(spare=())
    mounts, booted = mount_points(), os.stat("/etc/slurmbed/booted").st_ctime_ns
    for folder in TEMPORARY:
        if folder == "/dev/shm" or not is_mounted(folder, mounts):
            empty(folder, mounts, booted)
    table = processes()
    for name, pid in daemons().items():
        if pid not in table or table[pid].state == "T":
            print("daemon", name)
    published_to = read(f"{HERE}/touched-folders").split("\n")
    for folder, depth in (("/", DEPTH), (LIB, 1), (os.path.realpath(f"{LIB}/plugins"), 1)):
        for path in changed(folder, depth, mounts | UNWATCHED, booted):
            if path.endswith("/"):
                # The first write to a folder of the image touches those above it too.
                ours = any(each.startswith(path) for each in published_to)
                print("folder", "ours" if ours else "other", plain(path))
                for name in os.listdir(path):
                    print("holds", plain(path + name))
            elif not is_as_booted(path):
                print("file", digest(path), plain(path))
    sys.stdout.flush()
    os.execv(f"{LIB}/bin/nft", ["nft", "list", "tables"])


def plain(path: str) -> str:
    """Return a path as one line of UTF-8."""
    return os.fsencode(path).decode(errors="replace").replace("\n", "?")


def is_as_booted(path: str) -> bool:
    """Say whether a file that a heal has written again still begins as the start-up made it."""
    return path in MADE and read(path).startswith(read(f"{SHARED}/{MADE[path]}"))


def digest(path: str) -> str:
    if not os.path.isfile(path):
        return "-"
    import hashlib

    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_mounted(folder: str, mounts: set[str]) -> bool:
    """Say whether a folder is, or lies in, a mount."""
    return any(f"{folder}/".startswith(f"{point}/") for point in mounts)


def sweep_shared() -> None:
    mounts = mount_points()
    empty("/home", mounts)
    homes = {"/home/root": (0, 0, 0o700)}
    for line in read(f"{SHARED}/etc/passwd").splitlines():
        _, _, uid, gid, _, home, _ = line.split(":")
        homes[home] = int(uid), int(gid), 0o755
    for home, (user, group, mode) in homes.items():
        if home not in mounts:
            os.makedirs(home, exist_ok=True)
            os.chown(home, user, group)
            os.chmod(home, mode)
    for host in os.scandir(f"{SHARED}/hosts"):
        for file in os.scandir(host):
            if file.name.endswith((".log", ".out")):
                os.truncate(file, 0)
    print(os.stat(f"{SHARED}/trace.jsonl").st_size)


def main(mode: str) -> None:
    {"tasks": lambda: kill(SLURM), "host": sweep_host, "shared": sweep_shared}[mode]()
