"""What slurmbed keeps on the user's machine: a folder, and locks between processes."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock


def state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or _home() / ".local/state", "slurmbed")


def file_lock(path: Path) -> "BaseFileLock":
    """Return a lock whose `acquire(timeout=...)` raises TimeoutError."""
    from filelock import FileLock  # Loads asyncio, which a plain boot can do without.

    return FileLock(path)


def _home() -> Path:
    """The account's own home: tests often move $HOME, and must still find the same engine."""
    with contextlib.suppress(ImportError, KeyError):
        import pwd

        if os.access(home := pwd.getpwuid(os.getuid()).pw_dir, os.W_OK):
            return Path(home)
    return Path.home()
