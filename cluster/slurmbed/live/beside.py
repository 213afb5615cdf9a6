"""Short-lived containers beside a host, which may do more than the host itself."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import call

from slurmbed.base import parallel
from slurmbed.base.errors import BootError, CommandError
from slurmbed.engine.errors import Refused
from slurmbed.live.containers import Containers
from slurmbed.model.plan import accounts
from slurmbed.model.plan.container import Container


class NoMounts(BootError):
    """A host's mounter failed, which is no fault of the cluster's configuration."""


class Beside:
    """Runs such containers beside one machine, one at a time."""

    def __init__(self, containers: Containers, machine: str) -> None:
        host = containers.plan.machines[machine]
        self._containers, self._host = containers, host
        self._engine = containers.fleet.engines[host.engine]
        self._own = containers.found_on(host.engine)[host.name]
        self._name = f"{containers.network.prefix}beside.{host.name}"

    def run(
        self, argv: Sequence[str], capabilities: tuple[str, ...], devices: tuple[str, ...] = ()
    ) -> None:
        """Run a program that sees the host's processes. Root on the host can trace it."""
        described = Container(
            self._own.image,
            command=tuple(argv),
            capabilities=capabilities,
            devices=devices,
            processes_of=self._own.id,
        )
        self._launch(described)
        self._engine.finish(self._name, described)

    def start_with_mounter(self) -> None:
        """Start the host and its mounter, which `await_mounts` then waits for."""

        def start_host() -> None:
            self._engine.control("start", self._own.id)

        def start_mounter() -> None:
            with self._mounter() as described:
                self._launch(replace(described, users_of=self._own.id))

        if self._engine.info.rootless:
            # The mounter may have to join the host's user namespace.
            start_host()
            start_mounter()
        else:
            parallel.each(call, [start_host, start_mounter])

    def await_mounts(self) -> None:
        """Return once the host has its mounts, or else stop it."""
        with self._mounter() as described:
            self._engine.finish(self._name, described)

    @contextlib.contextmanager
    def _mounter(self) -> Iterator[Container]:
        """Give the mounter's description to a block. If that fails, stop the host."""
        try:
            yield self._containers.network.mounter(self._host, self._own.image)
        except (CommandError, Refused) as error:
            with contextlib.suppress(Refused):
                self._engine.control("kill", self._own.id)
            reason = error.output if isinstance(error, CommandError) else str(error)
            raise NoMounts(f"{self._host.name} did not get its mounts: {reason.strip()}") from None

    def _launch(self, described: Container) -> None:
        # One that a killed process left. The caller boots the cluster, or holds its lock.
        self._engine.remove_container(self._name)
        labels, uid = self._containers.labels, accounts.mount_owner(self._containers.plan.spec)
        self._engine.launch(self._name, replace(described, labels=labels, mount_uid=uid))
