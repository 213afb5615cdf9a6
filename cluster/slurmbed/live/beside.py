"""Short-lived containers beside a host, which may do more than the host itself."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from slurmbed.base.errors import BootError, CommandError
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.model.plan import mounter
from slurmbed.model.plan.container import Container
from slurmbed.model.plan.model import HostPlan


class NoMounts(BootError):
    """A host's mounter failed, which is no fault of the cluster's configuration."""


@dataclass(frozen=True)
class Beside:
    """The place beside one host. `container` is the host's, and `name` is for the other."""

    engine: Engine
    name: str
    container: str
    image: str
    labels: Mapping[str, str]
    you_are: int | None

    def run(
        self, argv: Sequence[str], capabilities: tuple[str, ...], devices: tuple[str, ...]
    ) -> None:
        """Run a program that sees the host's processes. Root on the host can trace it."""
        self._run(
            Container(
                self.image,
                command=tuple(argv),
                capabilities=capabilities,
                devices=devices,
                processes_of=self.container,
            )
        )

    def give_mounts(self, host: HostPlan) -> None:
        """Give a host that has just started the mounts that it waits for, or else stop it."""
        if not (described := mounter.describe(host, self.image, self.container)):
            return
        try:
            self._run(described)
        except (CommandError, Refused) as error:
            with contextlib.suppress(Refused):
                self.engine.control("kill", self.container)
            if isinstance(error, CommandError):
                reason = error.output
            else:
                # A host that has stopped has no network to share, and may have said why.
                reason = f"{error}\n{self.engine.output(self.container)}"
            raise NoMounts(f"{host.name} did not get its mounts: {reason.strip()}") from None

    def _run(self, described: Container) -> None:
        # One that a killed process left. The caller boots the cluster, or holds its lock.
        self.engine.remove_container(self.name)
        self.engine.run(self.name, replace(described, labels=self.labels, you_are=self.you_are))
