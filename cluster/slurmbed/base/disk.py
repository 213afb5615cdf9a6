"""What a copy asks of a file system, and this machine's answer."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from io import FileIO
from typing import Any, Protocol

# A file object of a disk's own kind. Each is a context manager, and has `truncate`.
OpenFile = Any

_CHUNK = 1 << 20


class Disk(Protocol):
    """The methods without a docstring do what their namesakes in `os` do."""

    def children(self, folder: str) -> dict[str, int]:
        """Return the mode of each entry, by its name. Links are not followed."""

    def read(self, path: str) -> AbstractContextManager[Iterable[bytes]]:
        """Open a file, and give its content in chunks."""

    def open_with(self, path: str, flags: int, mode: int = 0) -> OpenFile:
        """Open a file for writing, with the arguments of `os.open`."""

    def fill(self, file: OpenFile, chunks: Iterable[bytes]) -> int:
        """Write all chunks, and return how many bytes they had."""

    def copy_range(self, source: OpenFile, target: OpenFile, start: int, end: int) -> None:
        """Copy these bytes to the same offsets in another file."""

    def temporary_folder(self) -> str:
        """Return a folder that every user can write to."""

    def local_path(self, path: str) -> str | None:
        """Return where this machine has the same file, if it does."""

    def stat(self, path: str) -> Any: ...
    def lstat(self, path: str) -> Any: ...
    def mkdir(self, path: str, mode: int) -> None: ...
    def chmod(self, path: str, mode: int) -> None: ...
    def readlink(self, path: str) -> str: ...
    def symlink(self, text: str, path: str, /) -> None: ...
    def realpath(self, path: str, /) -> str: ...
    def replace(self, source: str, target: str, /) -> None: ...
    def remove(self, path: str) -> None: ...


class LocalDisk:
    def children(self, folder: str) -> dict[str, int]:
        return {name: os.lstat(os.path.join(folder, name)).st_mode for name in os.listdir(folder)}

    @contextlib.contextmanager
    def read(self, path: str) -> Iterator[Iterable[bytes]]:
        with FileIO(path) as file:
            yield iter(lambda: file.read(_CHUNK), b"")

    def open_with(self, path: str, flags: int, mode: int = 0) -> FileIO:
        return FileIO(os.open(path, flags, mode), "w")

    def fill(self, file: FileIO, chunks: Iterable[bytes]) -> int:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            while chunk:
                chunk = chunk[os.write(file.fileno(), chunk) :]
        return size

    def copy_range(self, source: FileIO, target: FileIO, start: int, end: int) -> None:
        target.seek(start)
        offsets = range(start, end, _CHUNK)
        self.fill(target, (os.pread(source.fileno(), min(_CHUNK, end - at), at) for at in offsets))

    def local_path(self, path: str) -> str:
        return path

    def realpath(self, path: str) -> str:
        return os.path.realpath(path)

    temporary_folder = staticmethod(tempfile.gettempdir)
    stat = staticmethod(os.stat)
    lstat = staticmethod(os.lstat)
    mkdir = staticmethod(os.mkdir)
    chmod = staticmethod(os.chmod)
    readlink = staticmethod(os.readlink)
    symlink = staticmethod(os.symlink)
    replace = staticmethod(os.replace)
    remove = staticmethod(os.remove)


LOCAL: Disk = LocalDisk()
