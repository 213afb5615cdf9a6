"""The files of a user's project, without what is of use only on the user's machine."""

import hashlib
import io
import os
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from slurmbed.base.errors import SpecError

_LEFT_OUT = {
    *(".git", ".hg", ".nox", ".tox"),
    *(".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"),
}
_LARGEST = 1 << 30
# The same for every file, so that equal trees give equal archives. Wheels need 1980 or later.
_TIME = 946684800


def walk(path: Path, name: str, exclude: Sequence[str] = ()) -> Iterator[tuple[Path, str]]:
    """List files with their names in an archive. A link that leaves the tree is followed."""
    root = path.resolve()

    def visit(path: Path, name: str, above: tuple[Path, ...]) -> Iterator[tuple[Path, str]]:
        if path.is_symlink() and path.exists():
            target = path.resolve()
            stays = target.is_relative_to(root) and not path.readlink().is_absolute()
            if not stays and not any(each.is_relative_to(target) for each in above):
                path = target
        if path.is_symlink() or path.is_file():
            yield path, name
        elif path.is_dir():
            yield path, name
            for child in sorted(path.iterdir()):
                if not _is_left_out(child) and not any(map(child.match, exclude)):
                    yield from visit(child, f"{name}/{child.name}", (*above, path))

    return visit(root, name, ())


def stamp(paths: Sequence[Path], exclude: Sequence[str] = ()) -> str:
    """Return a digest that changes when a file does, without reading any."""
    digest = hashlib.sha256()
    for path in paths:
        for file, name in walk(path, "", exclude):
            facts = file.lstat()
            if not file.is_dir():
                digest.update(repr((name, facts.st_size, facts.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]


def archive(trees: dict[str, Path], exclude: Sequence[str] = ()) -> bytes:
    """Return a tar archive with each tree at its absolute path, readable by all."""
    files = [each for name, path in trees.items() for each in walk(path, name, exclude)]
    if sum(file.lstat().st_size for file, _ in files) > _LARGEST:
        raise SpecError(
            "image.copy holds more than 1 GiB. Leave some out with image.exclude, or mount it."
        )
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for file, name in files:
            tar.add(file, name, recursive=False, filter=_plain)
    return buffer.getvalue()


def _plain(info: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o755 if info.isdir() or info.mode & 0o100 else 0o644
    info.mode, info.mtime = mode, _TIME
    info.uid, info.gid, info.uname, info.gname = 0, 0, "", ""
    return info


def _is_left_out(folder: Path) -> bool:
    """Say whether a folder is history, a cache, or an environment for another machine's Python."""
    marks = (folder / "pyvenv.cfg", folder / "conda-meta")
    return folder.name in _LEFT_OUT or any(map(os.path.exists, marks))
