"""Slurm's commands, each started once and forked for every run by preload/commands.c."""

import re
import socket
import struct
import subprocess
from collections.abc import Sequence
from functools import cache

from slurmbed.sites.controller.agent.places import HOME
from slurmbed.sites.controller.agent.processes import ENV, Failure, identity
from slurmbed_images.protocol import COMMANDS

# What every command gets as its input, and so every job as its script. Nothing runs it.
_SCRIPT = HOME / "script"
_END = re.compile(rb"\0-?\d+\0\Z")


def run_as(user: str, argv: Sequence[str], timeout: int) -> tuple[int, str]:
    """Return a command's exit status, and its output with its errors."""
    uid, gid, groups = identity(user)
    strings = [user, " ".join(map(str, [uid, gid, *groups])), *argv]
    request = b"".join(string.replace("\0", " ").encode() + b"\0" for string in strings)
    server, answer = _server(argv[0]), bytearray()
    server.settimeout(timeout)
    try:
        server.sendall(struct.pack("I", len(request)) + request)
        while not _END.search(answer[-8:]):
            if not (more := server.recv(1 << 16)):
                raise BrokenPipeError
            answer += more
    except TimeoutError:
        raise Failure(f"waited {timeout} s for slurmctld to answer {argv[0]}") from None
    except OSError:
        raise Failure(f"{argv[0]} died: {answer.decode(errors='replace')}") from None
    said, status, _ = answer.rsplit(b"\0", 2)
    return int(status), said.decode(errors="replace")


@cache
def _server(program: str) -> socket.socket:
    _SCRIPT.write_text("#!/bin/sh\ntrue\n")
    ours, theirs = socket.socketpair()
    with theirs, _SCRIPT.open() as script:
        subprocess.Popen(
            [program],
            env={**ENV, "LD_PRELOAD": COMMANDS, "HOME": "/tmp", "SHELL": "/bin/sh"},
            cwd="/tmp",
            stdin=script,
            stdout=theirs.fileno(),
            stderr=subprocess.STDOUT,
        )
    return ours
