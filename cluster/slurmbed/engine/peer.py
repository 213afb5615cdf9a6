"""Tell whether a connection on this machine's loopback comes from the user who runs slurmbed."""

import contextlib
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from slurmbed.base.errors import SlurmbedError

Address = tuple[str, int]

_TABLES = {"/proc/net/tcp": b"", "/proc/net/tcp6": bytes(10) + b"\xff\xff"}
# The kernel lists its sockets a page at a time, and can skip one while others come and go.
_LOOKS = 3
_LSOF_PATIENCE = 20


def is_ours(client: Address, server: Address) -> bool:
    """Say whether a process of this user holds the client's end. One that is closed is nobody's."""
    return (by_table if sys.platform == "linux" else by_lsof)(client, server)


def check(host: str) -> None:
    """Raise unless this process can recognise a connection of its own."""
    with (
        socket.create_server((host, 0)) as server,
        socket.create_connection(server.getsockname(), _LSOF_PATIENCE) as client,
    ):
        if not is_ours(client.getsockname(), server.getsockname()):
            raise SlurmbedError(
                "cannot forward a port: this machine does not tell which user a connection comes "
                "from, so every user could use it. On Linux that takes /proc/net/tcp, and "
                "elsewhere the program lsof"
            )


def by_table(client: Address, server: Address) -> bool:
    """A client with an IPv6 socket, as Java's are, is in the second table."""
    for table, prefix in [*_TABLES.items()] * _LOOKS:
        ends = f" {_as_listed(prefix, client)} {_as_listed(prefix, server)} "
        with contextlib.suppress(OSError):
            for line in Path(table).read_text().splitlines():
                # A socket that no process holds has no inode, and is listed as root's.
                if ends in line and (fields := line.split())[9] != "0":
                    return int(fields[7]) == os.geteuid()
    return False


def by_lsof(client: Address, server: Address) -> bool:
    argv = ["lsof", "-nP", "-Fn", "-a", f"-u{os.geteuid()}", f"-iTCP:{client[1]}"]
    # macOS has it in a folder that not every PATH names.
    env = {"PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"}
    try:
        listed = subprocess.run(argv, capture_output=True, timeout=_LSOF_PATIENCE, env=env).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return "n{}:{}->{}:{}".format(*client, *server).encode() in listed.splitlines()


def _as_listed(prefix: bytes, address: Address) -> str:
    words = struct.iter_unpack("=I", prefix + socket.inet_aton(address[0]))
    return "".join(f"{word:08X}" for (word,) in words) + f":{address[1]:04X}"
