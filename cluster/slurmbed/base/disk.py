"""What a copy asks of a file system, and this machine's answer."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol, Self

_CHUNK = 1 << 20


class Status(NamedTuple):
    mode: int
    size: int


class OpenFile(Protocol):
    def fill(self, chunks: Iterable[bytes]) -> int:
        """Write all chunks, and return how many bytes they had."""

    def copy_from(self, other: Self, start: int, end: int) -> None:
        """Take these bytes of another file on the same disk, at the same offsets."""

    def truncate(self, size: int) -> None: ...


class Disk(Protocol):
    """The methods without a docstring do what their namesakes in `os` do."""

    def status(self, path: str, *, follow: bool = True) -> Status | None:
        """Return None if there is no such file."""

    def children(self, folder: str) -> dict[str, int]:
        """Return the mode of each entry, by its name. Links are not followed."""

    def read(self, path: str) -> AbstractContextManager[Iterable[bytes]]:
        """Open a file, and give its content in chunks."""

    def temporary_folder(self) -> str:
        """Return a folder that every user can write to."""

    def local_path(self, path: str) -> str | None:
        """Return where this machine has the same file, if it does."""

    def open(self, path: str, flags: int, mode: int = 0) -> AbstractContextManager[OpenFile]: ...
    def mkdir(self, path: str, mode: int) -> None: ...
    def chmod(self, path: str, mode: int) -> None: ...
    def readlink(self, path: str) -> str: ...
    def symlink(self, text: str, path: str) -> None: ...
    def realpath(self, path: str) -> str: ...
    def replace(self, source: str, target: str) -> None: ...
    def remove(self, path: str) -> None: ...


class DiskFile:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def fill(self, chunks: Iterable[bytes]) -> int:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            while chunk:
                chunk = chunk[os.write(self._descriptor, chunk) :]
        return size

    def copy_from(self, other: Self, start: int, end: int) -> None:
        os.lseek(self._descriptor, start, os.SEEK_SET)
        offsets = range(start, end, _CHUNK)
        self.fill(os.pread(other._descriptor, min(_CHUNK, end - at), at) for at in offsets)

    def truncate(self, size: int) -> None:
        os.ftruncate(self._descriptor, size)


class LocalDisk:
    def status(self, path: str, *, follow: bool = True) -> Status | None:
        try:
            found = os.stat(path, follow_symlinks=follow)
        except FileNotFoundError:
            return None
        return Status(found.st_mode, found.st_size)

    def children(self, folder: str) -> dict[str, int]:
        return {name: os.lstat(os.path.join(folder, name)).st_mode for name in os.listdir(folder)}

    @contextlib.contextmanager
    def read(self, path: str) -> Iterator[Iterable[bytes]]:
        with open(path, "rb", buffering=0) as file:
            yield iter(lambda: file.read(_CHUNK), b"")

    def temporary_folder(self) -> str:
        return tempfile.gettempdir()

    def local_path(self, path: str) -> str:
        return path

    @contextlib.contextmanager
    def open(self, path: str, flags: int, mode: int = 0) -> Iterator[DiskFile]:
        descriptor = os.open(path, flags, mode)
        try:
            yield DiskFile(descriptor)
        finally:
            os.close(descriptor)

    def realpath(self, path: str) -> str:
        return os.path.realpath(path)

    mkdir = staticmethod(os.mkdir)
    chmod = staticmethod(os.chmod)
    readlink = staticmethod(os.readlink)
    symlink = staticmethod(os.symlink)
    replace = staticmethod(os.replace)
    remove = staticmethod(os.remove)


LOCAL: Disk = LocalDisk()
