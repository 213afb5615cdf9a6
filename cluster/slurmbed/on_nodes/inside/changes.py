"""Find what a run made or changed: changes.py <REQUEST >ARCHIVE

The request is JSON, with the `root` of the project's copy, the fingerprints of what was `sent` to
it, and `globs`. A member of the tar archive is named by its glob's number and its path, as
`0/home/user1/a.png`. A glob that matches anything also has a member `0`.
"""

from __future__ import annotations

import glob
import hashlib
import json
import os
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

LINK, FOLDER = "link to ", "folder"


def of_file(path: Path) -> str:
    """Return the fingerprint of a link, a folder or a regular file."""
    if path.is_symlink():
        return LINK + os.readlink(path)
    if path.is_dir():
        return FOLDER
    with path.open("rb") as file:
        return _digest(file)


def of_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> str:
    """Return the fingerprint of a link, a folder or a file in an archive."""
    if member.issym():
        return LINK + member.linkname
    if member.isdir():
        return FOLDER
    content = archive.extractfile(member)
    assert content is not None
    return _digest(content)


def _digest(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def write(request: dict[str, Any], into: IO[bytes]) -> None:
    root = Path(request["root"])
    sent = {root / name: fingerprint for name, fingerprint in request["sent"].items()}
    with tarfile.open(fileobj=into, mode="w|") as archive:
        for number, pattern in enumerate(request["globs"]):
            found = dict(_matches(root, pattern, sent))
            if found:
                archive.add(root, str(number), recursive=False)
            for path, source in found.items():
                try:
                    if _differs(source, sent.get(path)):
                        # Else the second name of a file would be a hard link to the first.
                        archive.inodes.clear()  # type: ignore[attr-defined]
                        archive.add(source, f"{number}{path}", recursive=False)
                except (FileNotFoundError, PermissionError) as error:
                    print(f"warning: cannot bring back {path}: {error.strerror}", file=sys.stderr)


def _differs(path: Path, before: str | None) -> bool:
    """Say whether a path is new or changed. A pipe, a socket or a device never is."""
    is_plain = path.is_symlink() or path.is_file() or path.is_dir()
    return is_plain and (before is None or of_file(path) != before)


def _matches(root: Path, pattern: str, sent: dict[Path, str]) -> Iterator[tuple[Path, Path]]:
    """List what matches and all below it, each with the path that has its content."""
    for name in glob.glob(os.path.join(glob.escape(str(root)), pattern), recursive=True):
        if not os.path.exists(name):
            continue
        path, target = _direct(root, Path(name)), Path(os.path.realpath(name))
        # A new link out of the copy would lead nowhere on the user's machine.
        yield path, path if path in sent or target.is_relative_to(root) else target
        for folder, folders, files in os.walk(name):
            for child in (*folders, *files):
                path = _direct(root, Path(folder, child))
                yield path, path


def _direct(root: Path, path: Path) -> Path:
    """Return the name by which a file in the copy was sent, which goes through no link."""
    direct = Path(os.path.realpath(path.parent), path.name)
    return direct if direct.is_relative_to(root) else path


if __name__ == "__main__":
    write(json.load(sys.stdin), sys.stdout.buffer)
