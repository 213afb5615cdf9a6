"""Reach an engine at an ssh:// address through one forwarded socket.

Docker's library opens an ssh session for each connection, and an sshd allows ten. Forwarded
connections have no such limit, and the `ssh` program obeys all of the user's configuration.
"""

import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlsplit

_USUAL_SOCKET = "/var/run/docker.sock"
_ASK_SOCKET = "docker context inspect --format '{{.Endpoints.docker.Host}}' 2>/dev/null || true"
_READY = "slurmbed-is-connected"
_PATIENCE = 45
_NO_ANSWER = f"the login did not finish in {_PATIENCE} s"

# Each tunnel lasts until its standard input closes, which is when this process ends.
_tunnels: dict[str, tuple["subprocess.Popen[str]", str]] = {}
_opening: dict[str, threading.Lock] = {}


def open_to(url: str) -> str:
    """Return a local address for the engine at `ssh://[USER@]HOST[:PORT][/SOCKET]`."""
    with _opening.setdefault(url, threading.Lock()):
        if url not in _tunnels or _tunnels[url][0].poll() is not None:
            _tunnels[url] = _open(url)
        return _tunnels[url][1]


def _open(url: str) -> tuple["subprocess.Popen[str]", str]:
    parts = urlsplit(url)
    target = ["-T", "-S", "none", "-oBatchMode=yes", "-oConnectTimeout=30"]
    target += ["-oServerAliveInterval=15", "--", f"ssh://{parts.netloc}"]
    remote = parts.path.rstrip("/") or _socket_of(target)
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
        (timer := threading.Timer(_PATIENCE, os.killpg, (tunnel.pid, signal.SIGTERM))).start()
        try:
            ready = any(_READY in line for line in tunnel.stdout)
        finally:
            timer.cancel()
        if not ready:
            tunnel.communicate()
            errors.seek(0)
            raise _unreachable(errors.read() or _NO_ANSWER)
    return tunnel, f"unix://{folder}/socket"


def _socket_of(target: list[str]) -> str:
    """Return the socket that `docker` uses on the other machine, which may be a rootless one."""
    argv = ["ssh", *target, _ASK_SOCKET]
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_PATIENCE
        )
    except subprocess.TimeoutExpired:
        raise _unreachable(_NO_ANSWER) from None
    if done.returncode:
        raise _unreachable(done.stderr)
    found = [word for word in done.stdout.split() if word.startswith("unix://")]
    return found[-1].removeprefix("unix://") if found else _USUAL_SOCKET


def _unreachable(reason: str) -> ConnectionError:
    said = " ".join(reason.split()).removesuffix(".")
    return ConnectionError(f"{said}; ssh must be able to log in there without asking anything")
