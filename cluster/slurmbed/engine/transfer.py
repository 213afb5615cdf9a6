"""Copy files and folders between the user's machine and a host, over SFTP."""

import contextlib
import os
import posixpath
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import paramiko

from slurmbed.base.text import decode, encode
from slurmbed.engine.command import talking_to


class _Client(paramiko.SFTPClient):
    """A file's name is any bytes, where paramiko wants UTF-8."""

    def _adjust_cwd(self, path: str | bytes) -> bytes:
        return encode(path)

    def _request(self, *arguments: Any) -> tuple[int, Any]:
        kind, reply = super()._request(*arguments)  # type: ignore[misc]
        reply.get_text = lambda: decode(reply.get_string())
        return kind, reply


@contextlib.contextmanager
def session(transport: paramiko.Transport, host: str) -> Iterator[paramiko.SFTPClient]:
    with talking_to(host):
        sftp = _Client.from_transport(transport)
        assert sftp is not None
        with sftp:
            yield sftp


@contextlib.contextmanager
def naming(remote: str) -> Iterator[None]:
    """Add the path to an error, which SFTP leaves out."""
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            raise
        raise OSError(error.errno, error.strerror or str(error), remote) from None


def put(sftp: paramiko.SFTPClient, local: Path, remote: str) -> None:
    """Copy as `cp -r` does: into `remote` if that is a folder, else to that name."""
    if _is_folder(sftp, remote):
        remote = posixpath.join(remote, os.path.basename(os.path.abspath(local)))
    _put(sftp, local, remote)


def get(sftp: paramiko.SFTPClient, remote: str, local: Path) -> None:
    """The same in the other direction."""
    if local.is_dir():
        local /= posixpath.basename(remote.rstrip("/"))
    with naming(remote):
        mode = sftp.stat(remote).st_mode
    _get(sftp, remote, local, mode or 0)


def write(sftp: paramiko.SFTPClient, source: IO[bytes], remote: str) -> None:
    """Create or replace a file. As with `cp -f`, one that is read-only is removed first."""
    try:
        sftp.putfo(source, remote, confirm=False)
    except PermissionError:
        with contextlib.suppress(OSError):
            sftp.remove(remote)
        sftp.putfo(source, remote, confirm=False)


def _put(sftp: paramiko.SFTPClient, local: Path, remote: str) -> None:
    with naming(remote):
        if local.is_dir():
            if not _is_folder(sftp, remote):
                sftp.mkdir(remote)
            for child in local.iterdir():
                target = posixpath.join(remote, child.name)
                if child.is_symlink():
                    with contextlib.suppress(FileNotFoundError):
                        sftp.remove(target)
                    sftp.symlink(os.readlink(bytes(child)), target)
                elif child.is_dir() or child.is_file():
                    _put(sftp, child, target)
        else:
            with local.open("rb") as source:
                write(sftp, source, remote)
            sftp.chmod(remote, stat.S_IMODE(local.stat().st_mode))


def _get(sftp: paramiko.SFTPClient, remote: str, local: Path, mode: int) -> None:
    # A link left by an earlier copy would send this one somewhere else.
    if local.is_symlink():
        local.unlink()
    with naming(remote):
        if stat.S_ISDIR(mode):
            local.mkdir(exist_ok=True)
            for child in sftp.listdir_attr(remote):
                source = posixpath.join(remote, child.filename)
                _get(sftp, source, local / Path(child.filename).name, child.st_mode or 0)
        elif stat.S_ISLNK(mode):
            local.symlink_to(sftp.readlink(remote) or "")
        elif stat.S_ISREG(mode):
            # Opened first, so that a file that cannot be read does not empty its local copy.
            with sftp.open(remote) as source_file, _replace(local) as copy:
                source_file.prefetch()
                shutil.copyfileobj(source_file, copy)
            local.chmod(mode & 0o777)


def _replace(local: Path) -> IO[bytes]:
    if local.is_file() and not os.access(local, os.W_OK):
        local.unlink()
    return local.open("wb")


def _is_folder(sftp: paramiko.SFTPClient, remote: str) -> bool:
    try:
        return stat.S_ISDIR(sftp.stat(remote).st_mode or 0)
    except OSError:
        return False
