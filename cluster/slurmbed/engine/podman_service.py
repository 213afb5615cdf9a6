"""Podman's service, for machines that have the program and no socket."""

import contextlib
import os
import shutil
import socket
import stat
import struct
import subprocess
import sys
from pathlib import Path

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.engine.daemon import SEARCH_PATH, EngineDaemon


class PodmanService(EngineDaemon):
    """One for each user. Images and containers are the user's own Podman's, and outlive it."""

    def __init__(self) -> None:
        # Not in the home folder, which other machines may share.
        runtime = os.environ.get("XDG_RUNTIME_DIR", "")
        usable = os.path.isabs(runtime) and os.access(runtime, os.W_OK) and len(runtime) < 80
        run = Path(runtime, "slurmbed") if usable else Path(f"/tmp/slurmbed-{os.getuid()}")
        super().__init__("podman", run, run, "podman.sock")

    def pid(self) -> int | None:
        # The process that was started has a child, in a user namespace, do the listening.
        if installed() and self._is_private():
            with contextlib.suppress(OSError), self._connection() as connection:
                peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                return int(struct.unpack("iii", peer)[0]) or None
        return None

    def start(self) -> str:
        self._run.mkdir(mode=0o700, exist_ok=True)
        if not self._is_private():
            raise EngineError(
                f"cannot keep Podman's socket in {self._run}, which is not yours alone. "
                "Remove it, or set XDG_RUNTIME_DIR to a folder that is."
            )
        return super().start()

    def _spawn(self) -> "subprocess.Popen[bytes]":
        progress.say(f"starting Podman's service at {self.url}")
        self._socket.unlink(missing_ok=True)
        return self._detach("system", "service", "--time=0", self.url)

    def _is_private(self) -> bool:
        with contextlib.suppress(OSError):
            found = self._run.lstat()
            is_folder = stat.S_ISDIR(found.st_mode)
            return is_folder and found.st_uid == os.getuid() and not found.st_mode & 0o022
        return False


def installed() -> bool:
    """Elsewhere than on Linux, the program is only a client."""
    return sys.platform == "linux" and bool(shutil.which("podman", path=SEARCH_PATH))
