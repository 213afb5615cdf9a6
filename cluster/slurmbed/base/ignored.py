"""Which of a folder's files git or Docker would ignore.

git is asked only for a repository's index and settings. So the patterns also hold in a folder that
is no repository, on a machine without git, and where git refuses another user's repository.
"""

import os
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from slurmbed.base.errors import SpecError
from slurmbed.base.ignore_patterns import Pattern, ignored, read_docker, read_git

# These stand in a folder only so that git keeps it.
_PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")
# A name that only a pattern for every name matches.
_ANY = "\1"
# git sets these for its hooks, and they would lead it to another repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
_GIT_TIMEOUT = 60


@dataclass(frozen=True)
class GitIgnore:
    """What git ignores in one folder. `tracked` has the index's files and the folders above."""

    patterns: tuple[Pattern, ...] = ()
    tracked: frozenset[Path] = frozenset()
    ignore_case: bool = False
    in_ignored_folder: bool = False

    @classmethod
    def for_named(cls, folder: Path) -> Self:
        """Return the rules in a folder that the user named, less any that ignore all of it."""
        top, *below = reversed(_up_to_repository(folder))
        rules = cls._at_top(top)
        for step in below:
            rules = rules.enter(step)
        if rules.in_ignored_folder or rules.ignores_all(folder):
            own = tuple(read_git(folder / ".gitignore", folder, rules.ignore_case))
            rules = replace(rules, patterns=own, in_ignored_folder=False)
        if rules.ignores_all(folder):
            rules = replace(rules, patterns=_sparing(folder, rules.patterns))
        return rules

    def enter(self, folder: Path) -> Self:
        """Return the rules in a subfolder. A submodule, or any other repository, has its own."""
        if os.path.lexists(folder / ".git"):
            return self._at_top(folder)
        inside = self.in_ignored_folder or ignored(self.patterns, folder, is_folder=True)
        own = read_git(folder / ".gitignore", folder, self.ignore_case)
        return replace(self, patterns=(*self.patterns, *own), in_ignored_folder=inside)

    def ignores(self, path: Path) -> bool:
        if path in self.tracked:
            return False
        is_folder = path.is_dir() and not path.is_symlink()
        return self.in_ignored_folder or ignored(self.patterns, path, is_folder)

    def ignores_all(self, folder: Path) -> bool:
        """Say whether all that is in a folder is ignored, and would be under any other name."""
        entries = (path for path in folder.iterdir() if path.name not in _PLACEHOLDERS)
        return self.ignores(folder / _ANY) and all(map(self.ignores, entries))

    @classmethod
    def _at_top(cls, top: Path) -> Self:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
        files = (
            _git(top, "config", "--path", "core.excludesFile") or config / "git/ignore",
            _git(top, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude",
            ".gitignore",
        )
        ignore_case = _git(top, "config", "--bool", "core.ignoreCase") == "true"
        patterns = [line for file in files for line in read_git(top / file, top, ignore_case)]
        tracked = {top / name for name in _git(top, "ls-files", "-z").split("\0") if name}
        folders = {path.parent for path in tracked}
        tracked |= folders.union(*(folder.parents for folder in folders))
        return cls(tuple(patterns), frozenset(tracked), ignore_case)


def docker_patterns(folder: Path) -> tuple[Pattern, ...]:
    """Read the nearest .dockerignore. One above the folder cannot ignore all of it."""
    files = (above / ".dockerignore" for above in _up_to_repository(folder))
    if not (file := next(filter(os.path.isfile, files), None)):
        return ()
    patterns = tuple(read_docker(file))
    if file.parent != folder and ignored(patterns, folder / _ANY):
        return _sparing(folder, patterns)
    return patterns


def _sparing(folder: Path, patterns: tuple[Pattern, ...]) -> tuple[Pattern, ...]:
    """Return the patterns without those that match everything in a folder."""
    return tuple(line for line in patterns if not line.matches(folder / _ANY))


def _up_to_repository(folder: Path) -> list[Path]:
    """Return a folder and those above it, up to the top of its repository if it has one."""
    folders = []
    for above in (folder, *folder.parents):
        folders.append(above)
        if os.path.lexists(above / ".git"):
            break
    return folders


def _git(folder: Path, *arguments: str) -> str:
    """Return git's answer, or nothing if it has none or is not installed."""
    argv = ["git", "-C", str(folder), "-c", "core.fsmonitor=", *arguments]
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    try:
        done = subprocess.run(argv, capture_output=True, env=env, timeout=_GIT_TIMEOUT)
    except FileNotFoundError:
        return ""
    except subprocess.TimeoutExpired:
        raise SpecError(f"git gave no answer in {_GIT_TIMEOUT} s about {folder}") from None
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else ""
