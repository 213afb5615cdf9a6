"""Unpack what the script sent, and put it in the place of an earlier capture."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from typing import IO

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.base.text import plain
from slurmbed.model.site.capture import CONF, FILES, HEAD, is_capture, read_capture

# What comes before this line is from the user's login scripts.
MARKER = b"slurmbed-capture\n"
MAX_ENTRIES, MAX_UNPACKED = 50_000, 4 << 30

_KEPT = {".git", ".gitattributes", ".gitignore"}


def check(folder: Path) -> None:
    """Raise SpecError unless a capture can go there with nothing lost but an earlier one."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise SpecError(f"{folder} is not a folder")
    place = folder if folder.is_dir() else folder.parent
    if not place.is_dir() or not os.access(place, os.R_OK | os.W_OK | os.X_OK):
        raise SpecError(f"{place} is no folder that you can write to")
    others = {*os.listdir(folder)} - _KEPT if folder.is_dir() else set()
    if is_capture(folder):
        read_capture(folder)
        others -= {CONF, *FILES}
    if others:
        shown = ", ".join(map(plain, sorted(others)[:5]))
        raise SpecError(
            f"{folder} holds what is no part of a capture: {shown}. "
            "Name a new or empty folder, or an earlier capture"
        )


def store(sent: IO[bytes], folder: Path) -> None:
    """Make `folder` the capture in the script's output, or leave it as it was and raise."""
    check(folder)
    existed = folder.is_dir()
    # Inside the folder, which may be a mount point, so that renaming works.
    with tempfile.TemporaryDirectory(".slurmbed", ".", folder if existed else folder.parent) as tmp:
        new, old = Path(tmp, "new"), Path(tmp, "old")
        new.mkdir(0o700)
        try:
            _unpack(sent, new)
            failed = {part.name for part in read_capture(new).unread if part.cause == "failed"}
        except (tarfile.TarError, OSError, SpecError) as error:
            raise SlurmbedError(f"the capture did not arrive whole: {plain(error)}") from None
        if not existed:
            new.rename(folder)
            return
        if lost := [name for name in FILES if name in failed and (folder / name).exists()]:
            raise SlurmbedError(
                f"this time {', '.join(lost)} could not be read, so the earlier capture in "
                f"{folder} stays. A capture into a new folder says why"
            )
        folder.chmod(0o700)
        old.mkdir()
        # The folder counts as a capture only while all of one is in it.
        names = [*FILES, CONF]
        out = [(folder / name, old / name) for name in names]
        _move([*out, *((new / name, folder / name) for name in reversed(names))])


def _unpack(sent: IO[bytes], into: Path) -> None:
    """Write the archive's plain files. Anything but those and folders, in their places, raises."""
    while not (line := sent.readline(4096)).endswith(MARKER):
        if not line:
            raise tarfile.ReadError("the host sent no archive")
    room = MAX_UNPACKED
    with tarfile.open(fileobj=sent, mode="r:") as archive:
        for count, entry in enumerate(archive):
            if count >= MAX_ENTRIES or (room := room - entry.size) < 0:
                raise tarfile.ReadError(
                    f"it is over {MAX_ENTRIES} files or {MAX_UNPACKED >> 30} GB"
                )
            if entry.isdir():
                continue
            name = PurePosixPath(entry.name)
            # git would obey the settings in a .git.
            in_conf = name.parts[:1] == (CONF,) and not {"..", ".git"} & {*name.parts}
            content = archive.extractfile(entry) if entry.isfile() else None
            if not content or not (str(name) in FILES or (in_conf and name.parts[1:])):
                raise tarfile.ReadError(f"{entry.name} is no file of a capture")
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            with open(into / name, "xb") as file:
                shutil.copyfileobj(content, file)
            (into / name).chmod(entry.mode & 0o777 | 0o400)
    if not (into / HEAD).exists() or not (into / CONF / "slurm.conf").exists():
        raise tarfile.ReadError(f"it lacks {HEAD} or slurm.conf")


def _move(moves: list[tuple[Path, Path]]) -> None:
    """Rename each source that exists, or none of them."""
    begun = []
    try:
        for source, target in moves:
            if os.path.lexists(source):
                begun.append((source, target))
                source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.rename(source)
        raise
