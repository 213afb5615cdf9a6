"""Files on their way into an image, a container or an archive."""

import io
import tarfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int = 0o644
    uid: int = 0

    @classmethod
    def of(cls, content: bytes) -> Self:
        """Return a file that is executable if it starts with `#!`."""
        return cls(content, 0o755 if content.startswith(b"#!") else 0o644)


def pack(files: Mapping[str, File], *, dated: bool = True) -> bytes:
    """Return a tar archive. Unless `dated`, equal files give equal archives."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, file in files.items():
            info = tarfile.TarInfo(path.lstrip("/"))
            info.size, info.mode = len(file.content), file.mode
            info.mtime = int(time.time()) if dated else 0
            info.uid = info.gid = file.uid
            archive.addfile(info, io.BytesIO(file.content))
    return buffer.getvalue()
