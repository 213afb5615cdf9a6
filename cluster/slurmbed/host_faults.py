"""What can be done to a host to break it."""

from slurmbed.deployment import Deployment


class HostFaults:
    _deployment: Deployment
    name: str

    def kill(self) -> None:
        """Cut the host's power."""
        self._deployment.disconnect(self.name)
        self._deployment.engine.control("kill", self._deployment.container(self.name))
