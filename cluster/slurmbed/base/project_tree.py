"""The files of a user's project that go into an image, which is cached and may be passed on."""

import contextlib
import hashlib
import io
import os
import stat
import tarfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from slurmbed.base.errors import SpecError
from slurmbed.base.ignore_patterns import ignored
from slurmbed.base.ignored import GitIgnore, docker_patterns

_HISTORY = (".git", ".hg")
_CACHES = {
    *(".nox", ".tox"),
    *(".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"),
}
# Where pyproject.toml names the module that setuptools-scm or hatch-vcs writes the version to.
_VERSION_FILE_KEYS = (
    "tool.setuptools_scm.version_file",
    "tool.setuptools_scm.write_to",
    "tool.hatch.build.hooks.vcs.version-file",
)
_LARGEST = 1 << 30
# The same for every file, so that equal trees give equal archives. Wheels need 1980 or later.
_TIME = 946684800


class Tree:
    """A file or folder that the user named.

    `files` has what is copied, the root first. `left_out` has the reason for what is not.
    """

    def __init__(self, path: Path, exclude: Sequence[str] = ()) -> None:
        self.root = path.resolve()
        self.files = [self.root]
        self.left_out: dict[Path, str] = {}
        if self.root.is_dir():
            self._exclude = exclude
            self._docker = docker_patterns(self.root)
            self._version_files = _version_files(self.root)
            self.files += self._select(self.root, GitIgnore.for_named(self.root))

    def link_target(self, link: Path) -> str:
        """Return what a link holds in the copy, where the tree has another path."""
        text, target = os.readlink(link), Path(os.path.realpath(link))
        path = os.path.normpath(link.parent.relative_to(self.root) / text)
        leaves = os.path.isabs(text) or path.split("/")[0] == ".."
        if leaves and target.is_relative_to(self.root):
            return os.path.relpath(target, link.parent)
        return text

    def _select(self, folder: Path, git: GitIgnore) -> list[Path]:
        files: list[Path] = []
        for path in sorted(folder.iterdir()):
            is_folder = path.is_dir() and not path.is_symlink()
            if is_local_only(path):
                if path.name in _HISTORY:
                    self.left_out[path] = "history"
            elif any(map(path.match, self._exclude)):
                self.left_out[path] = "image.exclude"
            elif git.ignores(path) and path not in self._version_files:
                self.left_out[path] = "git ignores it"
            elif ignored(self._docker, path):
                # Unlike git's, these patterns can bring back a file in an ignored folder.
                has_exceptions = any(pattern.negated for pattern in self._docker)
                look = is_folder and has_exceptions and os.access(path, os.R_OK)
                known = dict(self.left_out)
                if look and (below := self._select(path, git.enter(path))):
                    files += [path, *below]
                else:
                    self.left_out = known | {path: ".dockerignore"}
            elif is_folder:
                files += [path, *self._select(path, git.enter(path))]
            elif path.is_symlink():
                files.append(path)
                if not Path(os.path.realpath(path)).is_relative_to(self.root):
                    self.left_out[path] = "a link out of the folder, which is not followed"
            elif path.is_file():
                files.append(path)
        return files


def is_local_only(path: Path) -> bool:
    """Say whether a path is history, a cache, or an environment for another machine's Python."""
    marks = (path / "pyvenv.cfg", path / "conda-meta")
    return path.name in _HISTORY or path.name in _CACHES or any(map(os.path.exists, marks))


def stamp(paths: Sequence[Path], exclude: Sequence[str] = ()) -> str:
    """Return a digest that changes when a copied file does, without reading any."""
    digest = hashlib.sha256()
    for tree in (Tree(path, exclude) for path in paths):
        for file in tree.files:
            facts = file.lstat()
            digest.update(repr((str(file.relative_to(tree.root)), facts.st_mode)).encode())
            if not stat.S_ISDIR(facts.st_mode):
                digest.update(repr((facts.st_size, facts.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]


def archive(trees: Mapping[str, Tree], uid: int) -> bytes:
    """Return a tar archive with each tree at its absolute path, and the files' own modes.

    What others cannot read belongs to `uid`, so that one user still can. The rest is root's.
    """
    if sum(file.lstat().st_size for tree in trees.values() for file in tree.files) > _LARGEST:
        raise SpecError(
            "image.copy holds more than 1 GiB. Leave some out with image.exclude, or mount it."
        )
    targets = [PurePosixPath(target) for target in trees]
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for target, tree in trees.items():
            for file in tree.files:
                name = PurePosixPath(target, file.relative_to(tree.root))
                # What is named outright takes the place of a link, and does not go through it.
                if not (file.is_symlink() and any(t.is_relative_to(name) for t in targets)):
                    _add(tar, tree, file, name, uid)
    return buffer.getvalue()


def _add(tar: tarfile.TarFile, tree: Tree, file: Path, name: PurePosixPath, uid: int) -> None:
    def settle(info: tarfile.TarInfo) -> tarfile.TarInfo:
        info.mode &= 0o777
        if info.issym():
            info.linkname, info.mode = tree.link_target(file), 0o777
        elif info.isdir() and file == tree.root:
            # A temporary folder is private whatever it holds.
            info.mode = 0o755
        needed = stat.S_IROTH | (stat.S_IXOTH if info.mode & stat.S_IXUSR else 0)
        info.uid = info.gid = 0 if info.mode & needed == needed else uid
        info.mtime, info.uname, info.gname = _TIME, "", ""
        return info

    tar.add(file, str(name), recursive=False, filter=settle)


def _version_files(root: Path) -> list[Path]:
    """Return the generated modules with the project's version, which the image cannot make."""
    files = []
    for key in _VERSION_FILE_KEYS:
        # A pyproject.toml that is missing or broken is for the project's own build to report.
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            value = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
            for part in key.split("."):
                value = value[part]
            files.append(root / str(value))
    return files
