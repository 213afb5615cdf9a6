"""Make a host's files those of its image, its plan and its start-up again.

To write anywhere in an overlay, the kernel first copies each folder above that place, and so gives
it a new change time. A folder that is older than the container therefore holds no change at any
depth, and a sweep reads only the others.
"""

import os
import stat
import zlib

from . import daemons, kernel, layout, roots, tree
from .image import INDEX, Entry, Index
from .layout import CONF_DIR
from .processes import SUPERVISED
from .system import AT_START, DAEMONS, NAME, OWN, Damage, listing, read

# No daemon keeps a copy of these in its memory, as it may of the other files in /etc.
_READ_AFRESH = ("/etc/hostname", "/etc/hosts", "/etc/resolv.conf")
# Both are older than any change. The second is newer than all of the image, but only Docker has it.
_MARKS = (INDEX, "/.dockerenv")
_MANIFEST = f"{OWN}/cluster.json"
_ALWAYS_FETCHED = {"slurm.conf", "plugstack.conf", "slurmbed.envelope"}
_FETCHED_BY_NODES = {"cgroup.conf", "gres.conf", "topology.conf", "job_container.conf", "oci.conf"}


class Planned:
    def __init__(self, line: str) -> None:
        hosts, mode, uid, crc, self.path = line.split(" ", 4)
        self.is_here = NAME in hosts.split(",")
        self.mode, self.uid, self.crc = int(mode, 8), int(uid), int(crc)

    def is_in(self, path: str) -> bool:
        if os.path.islink(path) or not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return zlib.crc32(file.read()) == self.crc


def undo(plan: str) -> None:
    planned = [Planned(line) for line in plan.split("\n") if line]
    mounts, written, links = kernel.mount_points(), layout.written(), layout.links()
    elsewhere = mounts - {"/", *layout.SCRATCH}
    own = {
        file.path: file
        for file in planned
        if file.is_here and file.path not in written and not elsewhere & tree.above({file.path})
    }
    # A path that the plan gives may lead through a link of the image's, such as /bin.
    places = {os.path.join(os.path.realpath(up), name) for up, name in map(os.path.split, own)}
    kept = {*mounts, *layout.daemons_files(), *daemons.held_files(), *links, *written, INDEX}
    walk = _Walk(kept | places, tree.above(mounts | places), mounts)
    walk.tidy("/", in_image=True)
    tree.set_access("/", 0o755)
    walk.tidy_devices()
    for folder, mode in layout.SCRATCH.items():
        if folder in mounts:
            walk.tidy(folder, in_image=False)
            tree.set_access(folder, mode)
    # Times here are whole seconds, so a new queue can look older than the boot.
    tree.empty("/dev/mqueue", mounts)
    tree.set_access("/dev/mqueue", 0o1777)
    for path, content in written.items():
        walk.undo_written(path, content)
    for path, target in links.items():
        if os.path.realpath(path) != target:
            raise Damage(f"{path} was changed")
    for file in own.values():
        _undo_planned(file)
    roots.undo(mounts, kept)
    _check_fetched(planned)
    if "SLURMBED_FOUNDER" in os.environ and not os.path.exists(_MANIFEST):
        raise Damage(f"{_MANIFEST} was removed")


class _Walk:
    """Undoes changes to files, but for those `kept` and those untouched since the start-up.

    `parents` are the folders that were made to hold a mount or a file of the plan's.
    """

    def __init__(self, kept: set[str], parents: set[str], mounts: set[str]) -> None:
        self._kept, self._parents, self._mounts = kept, parents, mounts
        self._access = layout.access()
        self._index, self._booted = Index(), os.stat(layout.BOOTED).st_ctime_ns
        # On any other storage, or after the clock was set back, every folder must be read.
        marks = [os.stat(path).st_ctime_ns for path in _MARKS if os.path.exists(path)]
        earlier = [mark for mark in marks if mark < self._booted and kernel.is_layered()]
        self._built = max(earlier, default=0)

    def tidy(self, folder: str, in_image: bool) -> None:
        expected = self._index.entries(folder) if in_image else {}
        for entry in list(os.scandir(folder)):
            text = expected.pop(entry.name, None)
            if entry.path in self._kept:
                continue
            status = entry.stat(follow_symlinks=False)
            if text is None:
                self._undo_added(entry.path, status)
            elif status.st_ctime_ns >= self._built:
                self._undo_changed(entry.path, status, Entry(text))
        for name, text in expected.items():
            if (path := os.path.join(folder, name)) not in self._kept:
                self._make(path, Entry(text), "removed")

    def tidy_devices(self) -> None:
        """Compare /dev with the start-up's list, as the engine makes it anew at each start."""
        made = read(f"{AT_START}.devices").split()
        started = os.stat(f"{AT_START}.devices").st_ctime_ns
        for path in {*made, *listing("/dev")} - self._kept:
            if path not in made:
                self._undo_added(path, os.lstat(path))
            elif not os.path.lexists(path) or os.lstat(path).st_ctime_ns > started:
                raise Damage(f"{path} was changed")
        tree.set_access("/dev", 0o755)

    def undo_written(self, path: str, content: str) -> None:
        if os.path.islink(path) or read(path).rstrip("\n") != content.rstrip("\n"):
            if path not in _READ_AFRESH:
                raise Damage(f"{path} was changed")
            with open(path, "w") as file:
                file.write(content)
        folder, name = os.path.split(path)
        self._set_access(path, Entry(self._index.entries(folder).get(name, f"{0o644}/0/0/0/0/")))

    def _set_access(self, path: str, was: Entry) -> None:
        tree.set_access(path, *self._access.get(path, (was.mode, was.uid, was.gid)))

    def _undo_added(self, path: str, status: os.stat_result) -> None:
        old = status.st_ctime_ns <= self._booted
        if stat.S_ISDIR(status.st_mode):
            self.tidy(path, in_image=False)
            if (path in self._parents or path in self._access) and not old:
                tree.set_access(path, *self._access.get(path, (0o755, 0, 0)))
            elif not old and not os.listdir(path):
                os.rmdir(path)
        elif not old and not path.startswith(AT_START):
            # Slurm may have read the one, and only a boot can write the other.
            if os.path.dirname(path) == CONF_DIR or path == _MANIFEST:
                raise Damage(f"{path} was written")
            os.unlink(path)

    def _undo_changed(self, path: str, status: os.stat_result, was: Entry) -> None:
        same_type = stat.S_IFMT(status.st_mode) == stat.S_IFMT(was.mode)
        if same_type and stat.S_ISDIR(was.mode):
            self.tidy(path, in_image=True)
        if status.st_ctime_ns <= self._booted:
            return
        if same_type and was.has_content_of(path, status):
            self._set_access_and_time(path, was)
        elif same_type and stat.S_ISREG(was.mode) and _is_grown_log(path, was):
            # A login with a terminal adds to some of these.
            os.truncate(path, was.size)
            self._set_access_and_time(path, was)
        else:
            self._make(path, was, "changed")

    def _make(self, path: str, was: Entry, how: str) -> None:
        """Make a folder, a link or an empty file again. Remove bytecode; all else is damage."""
        kind, is_bytecode = stat.S_IFMT(was.mode), "/__pycache__/" in path
        if not (kind in (stat.S_IFDIR, stat.S_IFLNK) or is_bytecode or was.size == 0):
            raise Damage(f"{path} was {how}")
        if os.path.lexists(path):
            tree.remove(path, self._mounts)
        if is_bytecode:
            return
        if kind == stat.S_IFDIR:
            os.mkdir(path)
            self.tidy(path, in_image=True)
        elif kind == stat.S_IFLNK:
            os.symlink(was.content, path)
        else:
            os.mknod(path, was.mode)
        self._set_access_and_time(path, was)

    def _set_access_and_time(self, path: str, was: Entry) -> None:
        self._set_access(path, was)
        # A layer keeps whole seconds, and may round them.
        if stat.S_ISREG(was.mode) and abs(os.stat(path).st_mtime - was.seconds) >= 2:
            os.utime(path, (was.seconds, was.seconds))


def _is_grown_log(path: str, was: Entry) -> bool:
    return path.startswith("/var/log/") and was.starts(path)


def _undo_planned(file: Planned) -> None:
    if file.is_in(file.path):
        tree.set_access(file.path, file.mode, file.uid, file.uid)
    elif file.path.startswith("/etc/"):
        raise Damage(f"{file.path} was {'changed' if os.path.lexists(file.path) else 'removed'}")
    else:
        print("restore", file.path)


def _check_fetched(planned: list[Planned]) -> None:
    """Have slurmd or sackd restarted, and so fetch again, if its files are not the controller's."""
    daemon = next((name for name in DAEMONS if name in ("slurmd", "sackd")), None)
    if not daemon or not os.environ.get("SLURMBED_CONF_SERVER"):
        return
    # The controller's come first.
    served = {file.path.removeprefix(f"{CONF_DIR}/"): file for file in reversed(planned)}
    needed = _ALWAYS_FETCHED | (_FETCHED_BY_NODES if daemon == "slurmd" else set())
    folders = {
        layout.FETCHED if daemon == "sackd" else f"{layout.spool(host)}/conf-cache": host
        for name, host, _ in SUPERVISED
        if name == daemon
    }
    # In a carrier it leads to the files of any one node.
    astray = os.path.realpath(layout.FETCHED) not in folders
    for folder, host in folders.items():
        if astray or not os.path.isdir(folder):
            for path in filter(os.path.lexists, (layout.FETCHED, folder)):
                tree.remove(path, set())
            astray = False
        if not _holds(folder, served, needed):
            print("restart", daemon, host)


def _holds(folder: str, served: dict[str, Planned], needed: set[str]) -> bool:
    """Say whether a folder has the files that are served. Remove those that are not."""
    paths = {*listing(folder), *(f"{folder}/{name}" for name in needed & served.keys())}
    whole = True
    # The daemon may be in the middle of a reconfigure.
    for path in (path for path in paths if not path.endswith(".new")):
        file = served.get(os.path.basename(path))
        if not (file and file.is_in(path) and os.stat(path).st_mode & stat.S_IROTH):
            whole = False
            if not file:
                tree.remove(path, set())
    if os.path.isdir(folder):
        os.chmod(folder, 0o755)
    return whole
