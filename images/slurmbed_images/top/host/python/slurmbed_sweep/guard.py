"""Keep a sweep out of the user's mounted folders, whatever link or planned file leads there."""

import os
import sys

from .system import Damage

# Python's audit events for the calls that change a file, and which argument names it.
_OF_NAME = {"os.remove": 0, "os.rmdir": 0, "os.mkdir": 0, "os.chown": 0, "os.symlink": 1}
# These follow a link.
_OF_TARGET = ("open", "os.chmod", "os.truncate", "os.utime", "os.removexattr")
_WRITING = os.O_WRONLY | os.O_RDWR


def spare(mounted: list[str]) -> None:
    """From now on, a change at or below one of these paths raises `Damage` and is not made."""
    tops = tuple(f"{os.path.realpath(path)}/" for path in mounted)

    def check(event: str, arguments: tuple[str, ...]) -> None:
        if event in _OF_NAME:
            folder, name = os.path.split(arguments[_OF_NAME[event]])
            path = os.path.join(os.path.realpath(folder), name)
        elif event not in _OF_TARGET or isinstance(arguments[0], int):
            return
        elif event != "open" or int(arguments[2]) & _WRITING:
            path = os.path.realpath(arguments[0])
        else:
            return
        if f"{path}/".startswith(tops):
            raise Damage(f"undoing a change would touch {path}, which is mounted")

    if tops:
        sys.addaudithook(check)
