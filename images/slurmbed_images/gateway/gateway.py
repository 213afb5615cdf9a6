"""Share folders between the engines of a cluster, through GlusterFS. Each engine runs one of these.

The one that has the folders' volumes serves them. Each mounts them, and gives a copy of its mounts
to every host that sends its mount namespace. So no host needs SYS_ADMIN, no mount is made on the
engine's machine, and a host's firewall is not in the way.
"""

import contextlib
import ctypes
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from string import Template

SETTINGS = json.loads(Path("/etc/slurmbed/gateway.json").read_text())
FIRST_PORT, PATIENCE = 24100, 90
# What one machine has written, the others must see at once.
UNCACHED = ("--attribute-timeout=0", "--entry-timeout=0", "--fopen-keep-cache=off")
# From the kernel's fcntl.h, mount.h and sched.h.
HERE, CLONE, FROM_DESCRIPTOR, MOUNT_NAMESPACE = -100, 0x1, 0x4, 0x20000

libc = ctypes.CDLL(None, use_errno=True)
daemons: list[subprocess.Popen[bytes]] = []


def check(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def start(program: str, side: str, number: int, *arguments: str) -> None:
    text = Template(Path(__file__).with_name(f"{side}.vol").read_text())
    own = {"port": FIRST_PORT + number, "disk": f"{SETTINGS['disks']}/{number}"}
    (file := Path(f"/run/{side}{number}.vol")).write_text(text.substitute(SETTINGS, **own))
    options = ["--no-daemon", "--log-file=/dev/stderr", "--log-level=ERROR", f"--volfile={file}"]
    daemons.append(subprocess.Popen([program, *options, *arguments]))


def end_if_broken() -> None:
    if any(daemon.poll() is not None for daemon in daemons):
        sys.exit("GlusterFS has ended")


def await_server(number: int) -> None:
    """A client that finds no server tries again only after three seconds."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            return socket.create_connection((SETTINGS["server"], FIRST_PORT + number), 0.2).close()
        end_if_broken()
        time.sleep(0.02)
    sys.exit(
        "The first engine does not answer on the overlay network. The engines must reach each "
        "other at the ports 7946 (TCP and UDP) and 4789 (UDP)."
    )


def mount_all() -> None:
    numbers = range(len(SETTINGS["folders"]))
    for number in numbers if SETTINGS["serves"] else ():
        start("glusterfsd", "server", number)
    for number in numbers:
        await_server(number)
        os.makedirs(f"/mnt/{number}", exist_ok=True)
        start("glusterfs", "client", number, *UNCACHED, f"/mnt/{number}")
    for number in numbers:
        while not os.path.ismount(f"/mnt/{number}"):
            end_if_broken()
            time.sleep(0.02)


def give(host: socket.socket) -> None:
    """Mount the folders in a host, and tell it how that went. This is a process of its own."""
    try:
        (namespace,) = socket.recv_fds(host, 1, 1)[1]
        mounts = {
            folder: check(libc.open_tree(HERE, f"/mnt/{number}".encode(), CLONE))
            for number, folder in enumerate(SETTINGS["folders"])
        }
        check(libc.setns(namespace, MOUNT_NAMESPACE))
        for folder, mount in mounts.items():
            place = os.fsencode(os.path.realpath(folder))
            check(libc.move_mount(mount, b"", HERE, place, FROM_DESCRIPTOR))
        host.sendall(b"mounted")
    except OSError as error:
        host.sendall(str(error).encode())
    finally:
        os._exit(0)


def main() -> None:
    Path(SETTINGS["socket"]).unlink(missing_ok=True)
    mount_all()
    door = socket.socket(socket.AF_UNIX)
    os.umask(0o077)
    door.bind(SETTINGS["socket"])
    door.listen(1024)
    while True:
        with door.accept()[0] as host:
            if not (child := os.fork()):
                give(host)
            os.waitpid(child, 0)


main()
