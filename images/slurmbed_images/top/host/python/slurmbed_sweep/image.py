"""The index of an image's files: what each folder holds, with every entry's attributes.

It is a list with a NUL before each item. An item is a folder's path, or else one of the entries
of the folder before it, as "NAME/MODE/UID/GID/SIZE/SECONDS/CONTENT". The content is a link's
target, or a file's checksum.
"""

import mmap
import os
import stat
import zlib

from . import kernel, tree
from .system import LIB

INDEX = f"{LIB}/index"
# Every change to a project's files builds the index again, so it does not read the large ones.
_LARGEST_SUMMED = 1 << 18


class Entry:
    """What the index says of one path. `mode` includes the type."""

    def __init__(self, text: str) -> None:
        *numbers, self.content = text.split("/", 5)
        self.mode, self.uid, self.gid, self.size, self.seconds = map(int, numbers)

    def has_content_of(self, path: str, status: os.stat_result) -> bool:
        if stat.S_ISLNK(self.mode):
            return os.readlink(path) == self.content
        if stat.S_ISDIR(self.mode) or status.st_size == self.size == 0:
            return True
        # Without a checksum, nothing shows that a file is the same. Its times can be set.
        return status.st_size == self.size and self.starts(path)

    def starts(self, path: str) -> bool:
        """Say whether a file is known to begin with all that this one held."""
        return not self.size or (bool(self.content) and _checksum(path, self.size) == self.content)


class Index:
    def __init__(self) -> None:
        with open(INDEX, "rb") as file:
            self._items = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)

    def entries(self, folder: str) -> dict[str, str]:
        """Return the text of an `Entry` for each name in one of the image's folders."""
        head = b"\0%s\0" % os.fsencode(folder)
        start = self._items.find(head) + len(head) - 1
        items = os.fsdecode(self._items[start : self._items.find(b"\0/", start)]).split("\0")
        return {name: text for name, _, text in (item.partition("/") for item in items[1:])}


def _checksum(path: str, size: int) -> str:
    with open(path, "rb", buffering=0) as file:
        return f"{zlib.crc32(file.read(size)):x}"


def _content(path: str, status: os.stat_result) -> str:
    """Return a link's target, a small file's checksum, or else nothing."""
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path)
    is_small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SUMMED
    # A sweep could not bring back extended attributes.
    return _checksum(path, status.st_size) if is_small and not tree.attributes(path) else ""


def write_index() -> None:
    """Index the image, with the folders near the top first, as a sweep seeks those most often."""
    mounts, folders, items = kernel.mount_points(), ["/"], [""]
    for folder in folders:
        items.append(folder)
        for entry in os.scandir(folder):
            if entry.path not in mounts:
                status = entry.stat(follow_symlinks=False)
                numbers = status.st_mode, status.st_uid, status.st_gid, status.st_size
                content = _content(entry.path, status)
                items.append("/".join(map(str, (entry.name, *numbers, status[8], content))))
                if stat.S_ISDIR(status.st_mode):
                    folders.append(entry.path)
    with open(INDEX, "wb") as file:
        file.write(os.fsencode("\0".join([*items, "/"])))
