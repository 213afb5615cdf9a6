"""A host's files, over SFTP."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, Self

import paramiko
from paramiko import sftp as wire

from slurmbed.base.disk import Status
from slurmbed.base.text import decode, encode
from slurmbed.base.writing import naming
from slurmbed.engine.command import talking_to

_CHUNK = paramiko.SFTPFile.MAX_REQUEST_SIZE
# How far reads are asked for before their answers have come.
_AHEAD = 1 << 22
_FLAGS = {
    os.O_WRONLY: wire.SFTP_FLAG_WRITE,
    os.O_RDWR: wire.SFTP_FLAG_READ | wire.SFTP_FLAG_WRITE,
    os.O_APPEND: wire.SFTP_FLAG_APPEND,
    os.O_CREAT: wire.SFTP_FLAG_CREATE,
    os.O_EXCL: wire.SFTP_FLAG_EXCL,
}


class _Client(paramiko.SFTPClient):
    """A file's name is any bytes, where paramiko wants UTF-8."""

    _async_request: Callable[..., int]
    _read_response: Callable[[int], tuple[int, paramiko.Message]]

    def _adjust_cwd(self, path: str | bytes) -> bytes:
        return encode(path)

    def _request(self, *arguments: Any) -> tuple[int, Any]:
        kind, reply = super()._request(*arguments)  # type: ignore[misc]
        reply.get_text = lambda: decode(reply.get_string())
        return kind, reply

    def open_with(self, path: str, flags: int, mode: int) -> paramiko.SFTPFile:
        """As `os.open`. paramiko's takes no mode, and must be able to read what it keeps."""
        attributes = paramiko.SFTPAttributes()
        attributes.st_mode = mode
        wanted = sum(sent for flag, sent in _FLAGS.items() if flags & flag)
        _, reply = self._request(wire.CMD_OPEN, encode(path), wanted, attributes)
        return paramiko.SFTPFile(self, reply.get_binary(), "wb", 0)

    def chunks(self, file: paramiko.SFTPFile, size: int) -> Iterator[bytes]:
        """Read to the end of a file that seems to have `size` bytes.

        paramiko's prefetch cannot be stopped, and may take a lost connection for the end.
        """
        at, handle = 0, file.handle
        while True:
            offsets = range(at, min(size, at + _AHEAD), _CHUNK) or [at]
            asked = [
                self._async_request(type(None), wire.CMD_READ, handle, wire.int64(offset), _CHUNK)
                for offset in offsets
            ]
            for request in asked:
                try:
                    chunk = self._read_response(request)[1].get_string()
                except EOFError:
                    return
                at += len(chunk)
                yield chunk
                if len(chunk) < _CHUNK:
                    break

    def copy_data(
        self, source: paramiko.SFTPFile, target: paramiko.SFTPFile, start: int, end: int
    ) -> None:
        """Copy between two open files on the host. OpenSSH has this extension since 9.0."""
        at, length = wire.int64(start), wire.int64(end - start)
        self._request(wire.CMD_EXTENDED, "copy-data", source.handle, at, length, target.handle, at)


class HostFile:
    def __init__(self, client: _Client, file: paramiko.SFTPFile) -> None:
        self._client, self._file = client, file

    def fill(self, chunks: Iterable[bytes]) -> int:
        size, last = 0, b""
        with _writing():
            self._file.set_pipelined(True)
            for chunk in filter(None, chunks):
                self._file.write(last)
                size, last = size + len(chunk), chunk
            # paramiko looks at the answers to pipelined writes only at one that is not.
            self._file.write(last[:-_CHUNK])
            self._file.set_pipelined(False)
            self._file.write(last[-_CHUNK:])
        return size

    def copy_from(self, other: Self, start: int, end: int) -> None:
        with _writing():
            self._client.copy_data(other._file, self._file, start, end)

    def truncate(self, size: int) -> None:
        self._file.truncate(size)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # SFTP has no code for a full disk.
        if error.args != ("Failure",):
            raise
        raise OSError(errno.EIO, "The host cannot write it; its disk may be full") from None


class HostDisk:
    """`mounts` gives the path on this machine of each mount, by its path on the host."""

    def __init__(self, client: _Client, mounts: Mapping[str, str]) -> None:
        self._client, self._mounts = client, mounts
        self.mkdir, self.chmod, self.remove = client.mkdir, client.chmod, client.remove
        self.realpath, self.replace = client.normalize, client.posix_rename

    def status(self, path: str, *, follow: bool = True) -> Status | None:
        try:
            found = self._client.stat(path) if follow else self._client.lstat(path)
        except FileNotFoundError:
            return None
        return Status(found.st_mode or 0, found.st_size or 0)

    def children(self, folder: str) -> dict[str, int]:
        return {entry.filename: entry.st_mode or 0 for entry in self._client.listdir_attr(folder)}

    @contextlib.contextmanager
    def read(self, path: str) -> Iterator[Iterable[bytes]]:
        with naming(path):
            found = self._client.stat(path)
            if stat.S_ISDIR(found.st_mode or 0):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            if not stat.S_ISREG(found.st_mode or 0):
                raise OSError(errno.EINVAL, "Not a regular file")
            file = self._client.open(path)
        with file:
            yield self._client.chunks(file, found.st_size or 0)

    def temporary_folder(self) -> str:
        return "/tmp"

    def local_path(self, path: str) -> str | None:
        if not self._mounts:
            return None
        try:
            real = PurePosixPath(self.realpath(path))
        except OSError:
            return None
        if mount := max(filter(real.is_relative_to, self._mounts), key=len, default=None):
            return str(self._mounts[mount] / real.relative_to(mount))
        return None

    @contextlib.contextmanager
    def open(self, path: str, flags: int, mode: int = 0) -> Iterator[HostFile]:
        with self._client.open_with(path, flags, mode) as file:
            yield HostFile(self._client, file)

    def readlink(self, path: str) -> str:
        return decode(encode(self._client.readlink(path) or ""))

    def symlink(self, text: str, path: str) -> None:
        self._client.symlink(encode(text), path)


@contextlib.contextmanager
def session(
    transport: paramiko.Transport, host: str, mounts: Mapping[str, str]
) -> Iterator[HostDisk]:
    with talking_to(transport, host):
        client = _Client.from_transport(transport)
        assert client is not None
        with client:
            yield HostDisk(client, mounts)
