"""A site's folder: its files, and the paths by which its configuration names them."""

import fnmatch
import os
import posixpath
from functools import cached_property
from pathlib import Path, PurePosixPath

from slurmbed.base import text
from slurmbed.model.site.capture import CONF, ELSEWHERE, OF_NODES, Capture, Unread
from slurmbed.model.site.notes import UnusableSite

MAX_FILES = 10_000
MAX_FILE_BYTES = 16 << 20

_USUAL_HOMES = ("/etc/slurm", "/etc/slurm-llnl")


class Folder:
    """Only ever read. Names are relative to the folder, with `/` between their parts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Where else than in /etc/slurm the site's includes show the folder to lie on its hosts.
        self.homes: list[str] = []
        # The files that were read as configuration.
        self.included: set[str] = set()
        # The files of a capture that count as the folder's own.
        self.borrowed: dict[str, Path] = {}
        # What a capture left out or masked, by name, and why it may lack other files as well.
        self.unseen: dict[str, Unread] = {}
        self.partial: list[Unread] = []
        self._origin = _USUAL_HOMES[0]
        self._modes: dict[Path, int] = {}

    def learn(self, capture: Capture) -> None:
        """Take note of where a capture's site has this folder, of its modes and of its gaps.

        A folder that takes the place of the capture's shares only its keys and what lies outside.
        """
        self._origin = capture.folder
        self.learn_home(f"{capture.folder}/slurm.conf", "slurm.conf")
        own = capture.conf.resolve() == self.path.resolve()
        top = self.path if own else capture.conf
        self._modes = {top / name: mode for name, mode in capture.modes().items()}
        for part in capture.unread:
            first, _, name = part.name.partition("/")
            outside = name.startswith((f"{ELSEWHERE}/", f"{OF_NODES}/"))
            if own and part.name == CONF:
                self.partial.append(part)
            elif first == CONF and name and (own or outside or part.cause == "secret"):
                self.unseen[name] = part

    def is_unseen(self, name: str) -> bool:
        """Say whether a file is not here, though the site has it or may have it."""
        return not self.has(name) and (name in self.unseen or bool(self.partial))

    @property
    def names(self) -> list[str]:
        return sorted({*self._own_names, *self.borrowed})

    @property
    def not_included(self) -> list[str]:
        """The files that were not read as configuration."""
        return [name for name in self.names if name not in self.included]

    @cached_property
    def _own_names(self) -> list[str]:
        found: list[str] = []
        for count, (parent, folders, files) in enumerate(os.walk(self.path)):
            folders[:] = [name for name in folders if not name.startswith(".")]
            base = Path(parent).relative_to(self.path)
            found += [(base / name).as_posix() for name in files if not name.startswith(".")]
            if count + len(found) > MAX_FILES:
                message = f"the folder has more than {MAX_FILES} entries"
                fix = "Give the folder that holds slurm.conf and little else."
                raise UnusableSite.at(".", None, message, fix)
        return sorted(filter(self.has, found))

    def file(self, name: str) -> Path:
        return self.borrowed.get(name) or self.path / name

    def has(self, name: str) -> bool:
        return os.path.isfile(self.file(name))

    def is_private(self, name: str) -> bool:
        """Say whether a file is there but closed to this user, as keys and slurmdbd.conf are."""
        return self.has(name) and not os.access(self.file(name), os.R_OK)

    def mode(self, name: str) -> int:
        """Return a file's mode. Of a captured file's, git keeps only whether it is executable."""
        mode = self.file(name).stat().st_mode & 0o777
        captured = self._modes.get(self.file(name), mode)
        return mode if (mode ^ captured) & 0o100 else captured

    def leads_outside(self, name: str) -> bool:
        top = self.file(name).parents[name.count("/")]
        return not self.file(name).resolve().is_relative_to(top.resolve())

    def read(self, name: str) -> bytes:
        return read_limited(self.file(name), name)

    def inside(self, path: str) -> str | None:
        """Return the name that a path must have here, or None if it lies elsewhere on the hosts."""
        path = posixpath.normpath(path)
        if not path.startswith(("/", "../")):
            return path
        if self._matching(captured := self._elsewhere(path)):
            return captured
        for home in (*_USUAL_HOMES, *self.homes):
            if path.startswith(f"{home}/"):
                return path.removeprefix(f"{home}/")
        return None

    def name_for(self, path: str) -> str:
        """Return the name that a capture gives the file at a path."""
        if (captured := self._elsewhere(path)) in self.unseen:
            return captured
        return self.inside(path) or captured

    def locate(self, path: str) -> list[str]:
        """Return the files that a path or pattern names.

        A path from elsewhere on the hosts is matched by its last parts, so that a site can copy
        /opt/site/prolog.sh into the folder as prolog.sh.
        """
        if (name := self.inside(path)) is not None:
            return self._matching(name)
        parts = [part for part in PurePosixPath(path).parts if part not in ("/", "..")]
        for start in range(len(parts)):
            # A bare pattern would match whatever lies in the folder.
            bare = start == len(parts) - 1 and is_pattern(parts[start])
            if not bare and (found := self._matching("/".join(parts[start:]))):
                return found
        return []

    def learn_home(self, path: str, name: str) -> None:
        """Take note that the file `name` lies at `path` on the site's hosts."""
        home = path.removesuffix(f"/{name}")
        if home.startswith("/") and home != path and home not in (_USUAL_HOMES[0], *self.homes):
            self.homes.append(home)

    def _elsewhere(self, path: str) -> str:
        return ELSEWHERE + posixpath.normpath(posixpath.join(self._origin, path))

    def _matching(self, name: str) -> list[str]:
        if not is_pattern(name):
            return [name] if self.has(name) else []
        depth = name.count("/")
        return [file for file in fnmatch.filter(self.names, name) if file.count("/") == depth]


def is_pattern(path: str) -> bool:
    return any(mark in path for mark in "*?[")


def read_limited(path: Path, name: str) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise OSError(0, "not a regular file")
        return text.read_bytes(path, MAX_FILE_BYTES)
    except OSError as error:
        message = f"cannot read it: {error.strerror}"
        raise UnusableSite.at(name, None, message) from None


def as_text(content: bytes, name: str) -> str:
    """Return the text of a file as Slurm reads it. Raise if Slurm cannot."""
    if (offset := content.find(b"\0")) >= 0:
        line = content.count(b"\n", 0, offset) + 1
        message = "this is a binary file or UTF-16, which Slurm cannot read"
        raise UnusableSite.at(name, line, message, "Save it as UTF-8.")
    if b"\r" in content.rstrip() and b"\n" not in content:
        message = "its lines end in CR alone, and so are read as one"
        raise UnusableSite.at(name, 1, message, "Save it with LF line ends.")
    return text.decode(content)
