"""Reach an engine at an ssh:// address through one forwarded socket.

Docker's library opens an ssh session for each connection, and an sshd allows ten. Forwarded
connections have no such limit, and the `ssh` program obeys all of the user's configuration.
"""

import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from slurmbed.base.errors import EngineError

_USUAL_SOCKET = "/var/run/docker.sock"
_ASK_SOCKET = "docker context inspect --format '{{.Endpoints.docker.Host}}' 2>/dev/null || true"
_READY = "slurmbed-is-connected"

# Each tunnel lasts until its standard input closes, which is when this process ends.
_tunnels: list["subprocess.Popen[str]"] = []


def open_to(url: str) -> str:
    """Return a local address for the engine at `ssh://[USER@]HOST[:PORT][/SOCKET]`."""
    parts = urlsplit(url)
    target = ["-T", "-S", "none", "-oBatchMode=yes", "-oConnectTimeout=30"]
    target += ["-oServerAliveInterval=15", "--", f"ssh://{parts.netloc}"]
    remote = parts.path.rstrip("/") or _socket_of(url, target)
    folder = tempfile.mkdtemp(prefix="slurmbed-")
    forward = ["-oExitOnForwardFailure=yes", "-L", f"{folder}/socket:{remote}"]
    script = Path(__file__).with_suffix(".sh")
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        # In a session of its own, since the engine is needed for cleaning up after Ctrl-C.
        tunnel = subprocess.Popen(
            ["/bin/sh", script, folder, *forward, *target, f"echo {_READY} && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            errors="replace",
            cwd=os.sep,
            start_new_session=True,
        )
        assert tunnel.stdout is not None
        if not any(_READY in line for line in tunnel.stdout):
            tunnel.communicate()
            errors.seek(0)
            raise _unreachable(url, errors.read())
    _tunnels.append(tunnel)
    return f"unix://{folder}/socket"


def _socket_of(url: str, target: list[str]) -> str:
    """Return the socket that `docker` uses on the other machine, which may be a rootless one."""
    argv = ["ssh", *target, _ASK_SOCKET]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if done.returncode:
        raise _unreachable(url, done.stderr)
    found = [word for word in done.stdout.split() if word.startswith("unix://")]
    return found[-1].removeprefix("unix://") if found else _USUAL_SOCKET


def _unreachable(url: str, reason: str) -> EngineError:
    return EngineError(
        f"cannot reach the engine at {url}: {reason.strip()}\n"
        "ssh must be able to log in there without asking anything."
    )
