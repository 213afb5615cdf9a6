"""Write one file as `cp -f` does, but keep the old content until all of the new has arrived."""

import contextlib
import errno
import os
import posixpath
import secrets
import stat
import threading
from collections.abc import Iterable, Iterator

from slurmbed.base.disk import LOCAL, Disk, OpenFile
from slurmbed.base.text import encode

_NEW = os.O_RDWR | os.O_CREAT | os.O_EXCL


def save(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write a file of this machine that the user named."""
    Writer(LOCAL).write(os.fspath(path), [encode(content)], 0o666)


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    """Put the path in an error that has none, or that of a draft."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and not _is_draft(error.filename):
            raise
        raise OSError(error.errno, error.strerror or str(error), path) from None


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
        with naming(path), contextlib.ExitStack() as stack:
            old, place = self._disk.status(path, follow=False), path
            if old and stat.S_ISLNK(old.mode):
                old, place = self._disk.status(path), self._disk.realpath(path)
            if old is None:
                return self.create(place, chunks, mode)
            if stat.S_ISDIR(old.mode):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            if not stat.S_ISREG(old.mode):
                # Unless it appends, sshd seeks, which a pipe cannot.
                stack.enter_context(self._disk.open(path, os.O_WRONLY | os.O_APPEND)).fill(chunks)
                return None
            try:
                file = stack.enter_context(self._disk.open(path, os.O_WRONLY))
            except OSError:
                # It is read-only, or a program that runs.
                self.create(place, chunks, old.mode & 0o777)
                return self._disk.chmod(place, old.mode & 0o777)
            draft = stack.enter_context(self._nameless_draft(place))
            size = draft.fill(chunks)
            with self.overwriting:
                return _overwrite(file, old.size, draft, size)

    def create(self, path: str, chunks: Iterable[bytes], mode: int) -> None:
        """Make a new file, which takes the place of any file or link at `path` once it is whole."""
        with self._replacing(path) as draft, self._disk.open(draft, _NEW, mode) as file:
            file.fill(chunks)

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
        with contextlib.ExitStack() as stack:
            try:
                draft = _draft_in(posixpath.dirname(beside))
                file = stack.enter_context(self._disk.open(draft, _NEW, 0o600))
            except OSError:
                # One may be allowed to write to a file, and not to its folder.
                draft = _draft_in(self._disk.temporary_folder())
                file = stack.enter_context(self._disk.open(draft, _NEW, 0o600))
            self._disk.remove(draft)
            yield file


def _overwrite(file: OpenFile, old_size: int, draft: OpenFile, size: int) -> None:
    """What makes the file longer goes first, as that is what a full disk refuses."""
    if size > old_size:
        try:
            file.copy_from(draft, old_size, size)
        except OSError:
            with contextlib.suppress(OSError):
                file.truncate(old_size)
            raise
    if common := min(size, old_size):
        file.copy_from(draft, 0, common)
    if size < old_size:
        file.truncate(size)


def _draft_in(folder: str) -> str:
    return posixpath.join(folder, f".slurmbed-{secrets.token_hex(6)}")


def _is_draft(path: object) -> bool:
    return posixpath.basename(str(path)).startswith(".slurmbed-")
