"""The user's project: where it starts, and what its paths become in the cluster."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from slurmbed.base.errors import SpecError

_MARKS = (
    "pytest.toml .pytest.toml pytest.ini .pytest.ini pyproject.toml tox.ini setup.cfg setup.py "
    "slurmbed.toml"
)
# pytest's options whose value may happen to be a folder, but not one of tests.
_NOT_TESTS = {"-k", "-m", "-n", "-p", "--basetemp", "--cov", "--deselect", "--ignore"}


def find_root(cwd: Path, arguments: Sequence[str]) -> Path:
    """Return the folder to copy, found much as pytest finds its rootdir."""
    named = (
        _absolute(cwd, argument.partition("::")[0])
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if argument and not argument.startswith("-") and before not in _NOT_TESTS
    )
    folders = [
        path if os.path.isdir(path) else path.parent
        for path in named
        if os.path.isdir(path) or (path.suffix == ".py" and os.path.exists(path))
    ]
    common = Path(os.path.commonpath(folders or [cwd]))
    for folder in (common, *common.parents):
        if any((folder / mark).is_file() for mark in _MARKS.split()):
            return folder
    return cwd if common.is_relative_to(cwd) and cwd != cwd.parent else common


@dataclass(frozen=True)
class Project:
    """`root` and `cwd` are on the user's machine, and `copy` is the root in the cluster."""

    root: Path
    cwd: Path
    copy: PurePosixPath

    def inside(self, path: Path) -> str | None:
        """Return the path of a file's copy, if it has one."""
        if not path.is_relative_to(self.root):
            return None
        return str(self.copy / path.relative_to(self.root).as_posix())

    def below_root(self, pattern: str) -> str:
        """Return a glob of the user's as one that starts at the root."""
        start = self.cwd if self.inside(self.cwd) else self.root
        here = glob.escape(os.path.relpath(start, self.root))
        if os.path.isabs(pattern):
            here, pattern = ".", os.path.relpath(pattern, self.root)
        if not pattern or (path := os.path.normpath(f"{here}/{pattern}")).split("/")[0] == "..":
            raise SpecError(f"--fetch takes a glob of files in the project, which is {self.root}")
        return path

    def translate(self, argument: str) -> str:
        """Return one of pytest's arguments, with a path in it made to work in the cluster."""
        option, equals, value = argument.partition("=")
        if not (option.startswith("--") and equals):
            option, equals, value = "", "", argument
        name, colons, test = value.partition("::")
        path = _absolute(self.cwd, name)
        stranded = bool(name) and not self.inside(self.cwd) and os.path.exists(path)
        if (os.path.isabs(name) or stranded) and (copy := self.inside(path)):
            return f"{option}{equals}{copy}{colons}{test}"
        return argument


def _absolute(cwd: Path, name: str) -> Path:
    return Path(os.path.normpath(cwd / name))
