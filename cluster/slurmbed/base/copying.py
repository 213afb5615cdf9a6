"""Copy a file or a tree from one disk to another, as `cp -r` does."""

import errno
import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from pathlib import Path

from slurmbed.base import parallel, progress
from slurmbed.base.disk import Disk
from slurmbed.base.errors import SpecError
from slurmbed.base.writing import Writer, mode_at, naming

# Seconds that an interrupted copy gets to remove its draft, and to finish an overwrite.
_TO_TIDY, _TO_FINISH = 3, 120


class Copier:
    """The paths given to `run` are followed if they are links. No link below them is."""

    def __init__(self, source: Disk, target: Disk) -> None:
        self._source, self._target, self._writer = source, target, Writer(target)
        self._interrupted = False

    def run(self, source: str, target: str, name: str) -> None:
        """Copy to `name` in `target` if that is a folder, and else to `target` itself.

        A thread does the work, so that Ctrl-C cannot cut a request or an overwrite in two.
        """
        done: Future[None] = Future()
        try:
            parallel.aside(lambda: self._start(source, target, name), into=done)
            while not done.done():
                # A signal that comes just before a wait is noticed only after it.
                wait([done], 0.5)
        except BaseException:
            self._interrupted = True
            wait([done], _TO_TIDY)
            self._writer.overwriting.acquire(timeout=_TO_FINISH)
            raise
        done.result()

    def _start(self, source: str, target: str, name: str) -> None:
        if not (mode := mode_at(self._source, source)):
            raise _error(errno.ENOENT, source)
        if name not in ("", ".", "..") and stat.S_ISDIR(mode_at(self._target, target)):
            target = posixpath.join(target, name)
        old = mode_at(self._target, target)
        if stat.S_ISDIR(mode):
            self._folder(source, mode, target, old)
        elif not (old and self._is_same(source, target)):
            with self._source.read(source) as chunks:
                self._writer.write(target, self._watched(source, chunks), mode & 0o777)

    def _folder(self, source: str, mode: int, target: str, old: int) -> None:
        """`old` is the mode of what lies at `target`, or 0."""
        if old and self._is_same(source, target):
            return
        if self._lies_within(target, source):
            raise SpecError(f"cannot copy the folder {source} into itself, at {target}")
        with naming(source):
            children = self._source.children(source)
        with naming(target):
            if not old:
                self._target.mkdir(target, mode & 0o777 | stat.S_IRWXU)
            elif not stat.S_ISDIR(old):
                raise _error(errno.ENOTDIR, target)
        for name, child in sorted(children.items()):
            # The other side chooses the names.
            if "/" not in name and name not in ("", ".", ".."):
                self._child(posixpath.join(source, name), child, posixpath.join(target, name))

    def _child(self, source: str, mode: int, target: str) -> None:
        self._check_interrupt()
        old = mode_at(self._target, target, follow=False)
        if stat.S_ISDIR(mode):
            if stat.S_ISLNK(old) and not self._is_same(source, target):
                with naming(target):
                    self._target.remove(target)
                old = 0
            self._folder(source, mode, target, old)
        elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            progress.say(f"left out {source}, which is a device, a pipe or a socket")
        elif old and not (stat.S_ISREG(old) or stat.S_ISLNK(old)):
            raise _error(errno.EISDIR if stat.S_ISDIR(old) else errno.EEXIST, target)
        elif old and self._is_same(source, target):
            return
        elif stat.S_ISLNK(mode):
            with naming(source):
                text = self._source.readlink(source)
            self._writer.link(target, text)
        else:
            write = self._writer.write if stat.S_ISREG(old) else self._writer.create
            with self._source.read(source) as chunks:
                write(target, self._watched(source, chunks), mode & 0o777)

    def _is_same(self, source: str, target: str) -> bool:
        """Say whether both are one file, as through a mount. Then the copy is there already."""
        first, second = self._source.local_path(source), self._target.local_path(target)
        return bool(first and second and _same_file(first, second))

    def _lies_within(self, target: str, folder: str) -> bool:
        inner, outer = self._target.local_path(target), self._source.local_path(folder)
        if not (inner and outer):
            return False
        return any(_same_file(above, outer) for above in Path(os.path.realpath(inner)).parents)

    def _watched(self, source: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        with naming(source):
            for chunk in chunks:
                self._check_interrupt()
                yield chunk
        self._check_interrupt()

    def _check_interrupt(self) -> None:
        if self._interrupted:
            raise CancelledError


def _same_file(first: str | Path, second: str) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:
        return False


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
