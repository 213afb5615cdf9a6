"""Copy files and folders between the user's machine and a host."""

import os
import posixpath
import stat

from slurmbed.base.copying import Copier
from slurmbed.base.disk import LOCAL, Disk
from slurmbed.base.writing import Writer, naming


def put(host: Disk, local: str, remote: str) -> None:
    """Copy as `cp -r` does: into `remote` if that is a folder, else to that name."""
    Copier(LOCAL, host).run(local, remote, os.path.basename(os.path.abspath(local)))


def get(host: Disk, remote: str, local: str) -> None:
    """The same in the other direction."""
    Copier(host, LOCAL).run(remote, local or ".", posixpath.basename(remote.rstrip("/")))


def read(host: Disk, path: str) -> bytes:
    with host.read(path) as chunks, naming(path):
        return b"".join(chunks)


def write(host: Disk, path: str, content: bytes) -> None:
    """Create or replace a file. If it starts with `#!`, whoever may read it may run it."""
    Writer(host).write(path, [content], 0o666)
    with naming(path):
        if content.startswith(b"#!") and (found := host.status(path)) and stat.S_ISREG(found.mode):
            host.chmod(path, stat.S_IMODE(found.mode) | (found.mode & 0o444) >> 2)
