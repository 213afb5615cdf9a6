"""Write one file as `cp -f` does, but keep the old content until all of the new has arrived."""

import contextlib
import errno
import os
import posixpath
import secrets
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator

from slurmbed.base.disk import LOCAL, Disk, OpenFile
from slurmbed.base.errors import SpecError
from slurmbed.base.text import encode

_NEW = os.O_RDWR | os.O_CREAT | os.O_EXCL


def save(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write a file of this machine that the user named."""
    Writer(LOCAL).write(os.fspath(path), [encode(content)], 0o666)


def check_writable(*paths: str | os.PathLike[str] | None) -> None:
    """Raise SpecError unless `save` could write each path that is given, and no two are one file.

    This is for a command that writes only after long work.
    """
    seen = set()
    for path in filter(None, paths):
        place = os.path.realpath(path)
        if why := "it is named twice" if place in seen else _obstacle(path, place):
            raise SpecError(f"cannot write {os.fspath(path)}: {why}")
        if os.path.isfile(path) or not os.path.exists(path):
            seen.add(place)


def _obstacle(path: str | os.PathLike[str], place: str) -> str:
    """Say why a path, which leads to `place`, cannot be written."""
    try:
        mode = mode_at(LOCAL, os.fspath(path))
        if stat.S_ISDIR(mode):
            return "it is a folder"
        if mode and os.access(path, os.W_OK):
            return ""
        if mode and not stat.S_ISREG(mode):
            return os.strerror(errno.EACCES)
        if not os.path.isdir(folder := os.path.dirname(place)):
            return f"there is no folder {folder}"
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return str(error.strerror)
    return ""


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    """Put the path in an error that has none, or that of a draft."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and not _is_draft(error.filename):
            raise
        raise OSError(error.errno, error.strerror or str(error), path) from None


def mode_at(disk: Disk, path: str, *, follow: bool = True) -> int:
    """Return the type and permissions of what lies at a path, or 0 if nothing does."""
    with naming(path), contextlib.suppress(FileNotFoundError):
        return int((disk.stat(path) if follow else disk.lstat(path)).st_mode)
    return 0


class Writer:
    """It holds `overwriting` while a file has neither its old content nor its new."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.overwriting = threading.Lock()

    def write(self, path: str, chunks: Iterable[bytes], mode: int) -> None:
        """Write to a file, a device or a pipe, also through a link. `mode` is for a new file.

        A file that exists is written in place. So it keeps its mode, owner and hard links, and
        hosts that have it mounted see the change.
        """
        disk, place = self._disk, path
        with naming(path):
            if stat.S_ISLNK(old := mode_at(disk, path, follow=False)):
                old, place = mode_at(disk, path), disk.realpath(path)
            if not old:
                return self.create(place, chunks, mode)
            if stat.S_ISDIR(old):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            if not stat.S_ISREG(old):
                # Unless it appends, sshd seeks, which a pipe cannot.
                with disk.open_with(path, os.O_WRONLY | os.O_APPEND) as file:
                    disk.fill(file, chunks)
                return None
            try:
                file = disk.open_with(path, os.O_WRONLY)
            except OSError:
                # It is read-only, or a program that runs.
                self.create(place, chunks, old & 0o777)
                return disk.chmod(place, old & 0o777)
            with file, self._nameless_draft(place) as draft:
                old_size, size = disk.stat(path).st_size, disk.fill(draft, chunks)
                with self.overwriting:
                    return self._overwrite(file, old_size, draft, size)

    def create(self, path: str, chunks: Iterable[bytes], mode: int) -> None:
        """Make a new file, which takes the place of any file or link at `path` once it is whole."""
        with self._replacing(path) as draft, self._disk.open_with(draft, _NEW, mode) as file:
            self._disk.fill(file, chunks)

    def link(self, path: str, text: str) -> None:
        """Make a symbolic link, in place of any file or link at `path`."""
        with self._replacing(path) as draft:
            self._disk.symlink(text, draft)

    @contextlib.contextmanager
    def _replacing(self, path: str) -> Iterator[str]:
        draft = _draft_in(posixpath.dirname(path))
        try:
            with naming(path):
                yield draft
                self._disk.replace(draft, path)
        except BaseException:
            with contextlib.suppress(OSError):
                self._disk.remove(draft)
            raise

    @contextlib.contextmanager
    def _nameless_draft(self, beside: str) -> Iterator[OpenFile]:
        """Give a file that nothing is left of, however the copy ends."""
        try:
            draft = _draft_in(posixpath.dirname(beside))
            file = self._disk.open_with(draft, _NEW, 0o600)
        except OSError:
            # One may be allowed to write to a file, and not to its folder.
            draft = _draft_in(self._disk.temporary_folder())
            file = self._disk.open_with(draft, _NEW, 0o600)
        with file:
            self._disk.remove(draft)
            yield file

    def _overwrite(self, file: OpenFile, old_size: int, draft: OpenFile, size: int) -> None:
        """What makes the file longer goes first, as that is what a full disk refuses."""
        if size > old_size:
            try:
                self._disk.copy_range(draft, file, old_size, size)
            except OSError:
                with contextlib.suppress(OSError):
                    file.truncate(old_size)
                raise
        if common := min(size, old_size):
            self._disk.copy_range(draft, file, 0, common)
        if size < old_size:
            file.truncate(size)


def _draft_in(folder: str) -> str:
    return posixpath.join(folder, f".slurmbed-{secrets.token_hex(6)}")


def _is_draft(path: object) -> bool:
    return posixpath.basename(str(path)).startswith(".slurmbed-")
