"""A host's files, over SFTP."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import paramiko
from paramiko import sftp as wire

from slurmbed.base.text import decode, encode
from slurmbed.base.writing import Writer, mode_at, naming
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


class HostDisk(paramiko.SFTPClient):
    """A host's `Disk`. A file's name is any bytes, where paramiko wants UTF-8."""

    # The path on this machine of each mount, by its path on the host.
    mounts: Mapping[str, str]
    realpath = paramiko.SFTPClient.normalize
    replace = paramiko.SFTPClient.posix_rename

    _async_request: Callable[..., int]
    _read_response: Callable[[int], tuple[int, paramiko.Message]]

    def _adjust_cwd(self, path: str | bytes) -> bytes:
        return encode(path)

    def _request(self, *arguments: Any) -> tuple[int, Any]:
        kind, reply = super()._request(*arguments)  # type: ignore[misc]
        reply.get_text = lambda: decode(reply.get_string())
        return kind, reply

    def readlink(self, path: str | bytes) -> str:
        return decode(encode(super().readlink(path) or ""))

    def symlink(self, text: str | bytes, path: str | bytes) -> None:
        super().symlink(encode(text), path)

    def children(self, folder: str) -> dict[str, int]:
        return {entry.filename: entry.st_mode or 0 for entry in self.listdir_attr(folder)}

    def temporary_folder(self) -> str:
        return "/tmp"

    def local_path(self, path: str) -> str | None:
        if not self.mounts:
            return None
        try:
            real = PurePosixPath(self.realpath(path))
        except OSError:
            return None
        if mount := max(filter(real.is_relative_to, self.mounts), key=len, default=None):
            return str(self.mounts[mount] / real.relative_to(mount))
        return None

    @contextlib.contextmanager
    def read(self, path: str) -> Iterator[Iterable[bytes]]:
        with naming(path):
            found = self.stat(path)
            if stat.S_ISDIR(found.st_mode or 0):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            if not stat.S_ISREG(found.st_mode or 0):
                raise OSError(errno.EINVAL, "Not a regular file")
            file = self.open(path)
        with file:
            yield self._chunks(file, found.st_size or 0)

    def _chunks(self, file: paramiko.SFTPFile, size: int) -> Iterator[bytes]:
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

    def open_with(self, path: str, flags: int, mode: int = 0) -> paramiko.SFTPFile:
        """paramiko's `open` takes no mode, and must be able to read what it keeps."""
        attributes = paramiko.SFTPAttributes()
        attributes.st_mode = mode
        wanted = sum(sent for flag, sent in _FLAGS.items() if flags & flag)
        _, reply = self._request(wire.CMD_OPEN, encode(path), wanted, attributes)
        return paramiko.SFTPFile(self, reply.get_binary(), "wb", 0)

    def fill(self, file: paramiko.SFTPFile, chunks: Iterable[bytes]) -> int:
        size, last = 0, b""
        with _writing():
            file.set_pipelined(True)
            for chunk in filter(None, chunks):
                file.write(last)
                size, last = size + len(chunk), chunk
            # paramiko looks at the answers to pipelined writes only at one that is not.
            file.write(last[:-_CHUNK])
            file.set_pipelined(False)
            file.write(last[-_CHUNK:])
        return size

    def copy_range(
        self, source: paramiko.SFTPFile, target: paramiko.SFTPFile, start: int, end: int
    ) -> None:
        """The bytes stay on the host. OpenSSH has this extension since 9.0."""
        at, count = wire.int64(start), wire.int64(end - start)
        ends = (source.handle, at, count, target.handle, at)
        with _writing():
            self._request(wire.CMD_EXTENDED, "copy-data", *ends)

    def save(self, path: str, content: bytes) -> None:
        """Create or replace a file. If it starts with `#!`, whoever may read it may run it."""
        Writer(self).write(path, [content], 0o666)
        if content.startswith(b"#!") and stat.S_ISREG(mode := mode_at(self, path)):
            with naming(path):
                self.chmod(path, stat.S_IMODE(mode) | (mode & 0o444) >> 2)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # SFTP has no code for a full disk.
        if error.args != ("Failure",):
            raise
        raise OSError(errno.EIO, "The host cannot write it; its disk may be full") from None


@contextlib.contextmanager
def session(
    transport: paramiko.Transport, host: str, mounts: Mapping[str, str]
) -> Iterator[HostDisk]:
    with talking_to(transport, host):
        disk = HostDisk.from_transport(transport)
        assert disk is not None
        disk.mounts = mounts
        with disk:
            yield disk
