"""A dockerd of our own, for machines where it is installed and none runs."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.base.local_state import state_dir
from slurmbed.engine import spare_bridge
from slurmbed.engine.daemon import SEARCH_PATH, EngineDaemon

RUN = Path("/run/slurmbed")


class PrivateEngine(EngineDaemon):
    """One dockerd per folder, which keeps its images when stopped.

    It touches no firewall rule, and nothing of another engine's network.
    """

    def __init__(self, folder: Path | None = None) -> None:
        chosen = folder or os.environ.get("SLURMBED_ENGINE_DIR") or state_dir() / "engine"
        self._key = hashlib.sha256(os.fsencode(Path(chosen).absolute())).hexdigest()[:8]
        # A socket's path has at most 107 bytes, and containerd puts its own under this folder.
        run = RUN / self._key
        super().__init__("dockerd", Path(chosen).absolute(), run, "docker.sock")
        self._bridge = f"slurmb-{self._key}"

    def pid(self) -> int | None:
        return self._own_process(self._run / "docker.pid")

    def start(self) -> str:
        if problem := obstacle():
            raise EngineError(f"no engine answers, and {problem}")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            return super().start()
        except EngineError:
            if not self.pid():
                spare_bridge.remove(self._bridge)
            raise

    def stop(self) -> bool:
        """Stop the daemon and its containers. Return whether it was running."""
        was_running = super().stop()
        spare_bridge.remove(self._bridge)
        return was_running

    def _spawn(self) -> "subprocess.Popen[bytes]":
        progress.say(f"starting a private Docker engine in {self.folder}")
        # After a kill, these files may name a process id that something else has by now.
        for stale in (self._run / "docker.pid", self._run / "containerd/containerd.pid"):
            if not self._own_process(stale):
                stale.unlink(missing_ok=True)
        self._run.mkdir(parents=True, exist_ok=True, mode=0o700)
        spare_bridge.create(self._bridge)
        settings = {
            "hosts": [self.url],
            "data-root": str(self.folder / "data"),
            "exec-root": str(self._run),
            "pidfile": str(self._run / "docker.pid"),
            "containerd-namespace": f"slurmbed-{self._key}",
            "iptables": False,
            "ip6tables": False,
            "ip-masq": False,
            "ip-forward": False,
            "bridge": self._bridge,
            "log-level": "warn",
        }
        (self._run / "daemon.json").write_text(json.dumps(settings))
        return self._detach("--config-file", self._run / "daemon.json")

    def _own_process(self, pid_file: Path) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            if self._is_own(pid := int(pid_file.read_text())):
                return pid
        return None


def obstacle() -> str | None:
    """Say why no private engine can start here, and what to do about it."""
    if not shutil.which("dockerd", path=SEARCH_PATH):
        return (
            "dockerd is not installed. Install Podman or Docker (on Debian or Ubuntu: "
            "`apt-get install docker.io mmdebstrap`), or point DOCKER_HOST at an engine."
        )
    if os.geteuid() != 0:
        return (
            "only root can start a private dockerd. Start Docker and join the `docker` group, "
            "install Podman, point DOCKER_HOST at an engine, or run as root."
        )
    return None
