"""A host's part of a reset. It runs on every host at once, so it imports next to nothing.

sweep index          list the image's files, as the last step of its build
sweep tasks          kill what users started, but let Slurm's own processes end by themselves.
                     Prints "restart DAEMON HOST" or "damage TEXT" if a daemon does not run
sweep steps          kill Slurm's processes too, though not the daemons
sweep host MOUNTS LEVEL
                     undo what was done to this host, whose slurmd is to log at LEVEL. Reads the
                     plan's files as lines of "HOST,... MODE UID CRC-32 PATH", and prints what is
                     left to do: "restore PATH", "restart DAEMON HOST" or "damage TEXT"
sweep shared MOUNTS NAMES FOLDER...
                     clear the shared volume of all but NAMES, empty the homes, these folders
                     and the logs, and print the size of the trace
sweep own NAMES      the same, but for the homes and the folders, which another engine has emptied
sweep wipe LOCK FOLDER...
                     for a new boot, empty these volumes of all but the lock

MOUNTS are the places of the user's mounts, separated by colons. Nothing in them is ever changed.
"""

import os
import sys

from . import daemons, files, guard, image, kernel, network, processes, shared, system


def sweep_host(level: str) -> None:
    processes.kill_strays()
    daemons.check_processes()
    kernel.undo_mounts()
    kernel.undo_name()
    kernel.remove_cgroups()
    kernel.remove_ipc()
    network.undo()
    files.undo(sys.stdin.read())
    daemons.check(level)


def main(mode: str, *arguments: str) -> None:
    if mode == "index":
        return image.write_index()
    if mode == "wipe":
        return shared.wipe(*arguments)
    if mode in ("host", "shared"):
        guard.spare([path for path in arguments[0].split(":") if path])
        arguments = arguments[1:]
    try:
        match mode:
            case "tasks":
                processes.kill_strays(sparing_slurm=True)
                daemons.check_running()
            case "steps":
                processes.kill_strays()
            case "host":
                sweep_host(*arguments)
            case "shared":
                shared.undo(*arguments)
            case "own":
                shared.undo_own(*arguments)
    except (system.Damage, OSError, RecursionError) as error:
        # A path need not be UTF-8, nor a single line.
        text = str(error).encode(errors="replace").decode().replace("\n", "?")
        print("damage", text)
    # An orderly end takes Python a tenth as long as the sweep.
    sys.stdout.flush()
    os._exit(0)
