"""A dockerd of our own, for machines where it is installed and none runs."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.base.local_state import file_lock, state_dir
from slurmbed.base.waiting import NotYet, wait_for

SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


class PrivateEngine:
    """One dockerd per folder. It touches no firewall rule, and keeps its images when stopped."""

    def __init__(self, folder: Path | None = None) -> None:
        chosen = folder or os.environ.get("SLURMBED_ENGINE_DIR") or state_dir() / "engine"
        self.folder = Path(chosen).absolute()
        self._key = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:8]
        # A socket's path has at most 107 bytes, and containerd puts its own under this folder.
        self._run = Path("/run/slurmbed", self._key)
        self._socket = self._run / "docker.sock"
        self.url = f"unix://{self._socket}"

    def pid(self) -> int | None:
        """Return the daemon's process id, if it runs."""
        return self._own_process(self._run / "docker.pid")

    def start(self) -> str:
        """Start the daemon unless it runs, and return its address."""
        if problem := obstacle():
            raise EngineError(f"no Docker engine answers, and {problem}")
        self.folder.mkdir(parents=True, exist_ok=True)
        with file_lock(self.folder / "lock"):
            daemon = None if self.pid() else self._spawn()

            def answers() -> NotYet | None:
                if daemon and daemon.poll() is not None:
                    lines = (self.folder / "dockerd.log").read_text(errors="replace").splitlines()
                    raise EngineError("dockerd did not start:\n" + "\n".join(lines[-8:]))
                return None if self._pings() else NotYet(f"no answer at {self.url}")

            wait_for("dockerd", answers, 120, f"See {self.folder / 'dockerd.log'}")
        return self.url

    def stop(self) -> bool:
        """Stop the daemon and its containers. Return whether it was running."""
        if (pid := self.pid()) is None:
            return False
        os.kill(pid, signal.SIGTERM)
        wait_for("dockerd to stop", lambda: NotYet(f"pid {pid}") if self.pid() else None, 120)
        return True

    def _spawn(self) -> "subprocess.Popen[bytes]":
        progress.say(f"no Docker engine answers; starting a private one in {self.folder}")
        # After a kill, these files may name a process id that something else has by now.
        for stale in (self._run / "docker.pid", self._run / "containerd/containerd.pid"):
            if not self._own_process(stale):
                stale.unlink(missing_ok=True)
        self._run.mkdir(parents=True, exist_ok=True, mode=0o700)
        settings = {
            "hosts": [self.url],
            "data-root": str(self.folder / "data"),
            "exec-root": str(self._run),
            "pidfile": str(self._run / "docker.pid"),
            "containerd-namespace": f"slurmbed-{self._key}",
            "iptables": False,
            "ip-masq": False,
            "ip-forward": False,
            "bridge": "none",
            "log-level": "warn",
        }
        (self._run / "daemon.json").write_text(json.dumps(settings))
        with (self.folder / "dockerd.log").open("wb") as log:
            return subprocess.Popen(
                ["dockerd", "--config-file", self._run / "daemon.json"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={**os.environ, "PATH": SEARCH_PATH},
                start_new_session=True,
            )

    def _own_process(self, pid_file: Path) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            pid = int(pid_file.read_text())
            if os.fsencode(self._run) in Path(f"/proc/{pid}/cmdline").read_bytes():
                return pid
        return None

    def _pings(self) -> bool:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(self._socket))
            connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
            return b" 200 " in connection.recv(64)
        return False


def obstacle() -> str | None:
    """Say why no private engine can start here, and what to do about it."""
    if not shutil.which("dockerd", path=SEARCH_PATH):
        return (
            "dockerd is not installed. Install Docker (on Debian or Ubuntu: "
            "`apt-get install docker.io mmdebstrap`), or point DOCKER_HOST at an engine."
        )
    if os.geteuid() != 0:
        return (
            "only root can start a private one. Start Docker and join the `docker` group, "
            "point DOCKER_HOST at an engine, or run as root."
        )
    return None
