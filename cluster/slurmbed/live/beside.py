"""Short-lived containers beside a host, which may do more than the host itself."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Self

from slurmbed.base import parallel
from slurmbed.base.errors import BootError, CommandError
from slurmbed.engine import inventory
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.live.containers import Containers
from slurmbed.model.plan import accounts, mounter
from slurmbed.model.plan.container import Container, Network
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
    mount_uid: int | None

    @classmethod
    def of(cls, containers: Containers, machine: str) -> Self:
        fleet, plan = containers.fleet, containers.plan
        engine = fleet.engines[number := plan.engine_of(machine)]
        own = fleet.ask_one(number, lambda _: inventory.hosts_of(engine, containers.id))[machine]
        name = f"{containers.network.prefix}beside.{machine}"
        return cls(
            engine, name, own.id, own.image, containers.labels, accounts.mount_owner(plan.spec)
        )

    def run(
        self, argv: Sequence[str], capabilities: tuple[str, ...], devices: tuple[str, ...] = ()
    ) -> None:
        """Run a program that sees the host's processes. Root on the host can trace it."""
        described = Container(
            self.image,
            command=tuple(argv),
            capabilities=capabilities,
            devices=devices,
            processes_of=self.container,
        )
        self._launch(described)
        self.engine.finish(self.name, described)

    def start_with_mounter(self, host: HostPlan, network: Network) -> None:
        """Start a host and its mounter, which `await_mounts` then waits for."""

        def start_mounter() -> None:
            with self._stopping_host(host):
                described = mounter.describe(host, network, self.image)
                self._launch(replace(described, users_of=self.container))

        start_host = partial(self.engine.control, "start", self.container)
        steps: list[Callable[[], None]] = [start_host, start_mounter]
        if self.engine.info.rootless:
            # The mounter may have to join the host's user namespace.
            for step in steps:
                step()
        else:
            parallel.each(call, steps)

    def await_mounts(self, host: HostPlan, network: Network) -> None:
        """Return once a host has its mounts, or else stop it."""
        with self._stopping_host(host):
            self.engine.finish(self.name, mounter.describe(host, network, self.image))

    @contextlib.contextmanager
    def _stopping_host(self, host: HostPlan) -> Iterator[None]:
        try:
            yield
        except (CommandError, Refused) as error:
            with contextlib.suppress(Refused):
                self.engine.control("kill", self.container)
            reason = error.output if isinstance(error, CommandError) else str(error)
            raise NoMounts(f"{host.name} did not get its mounts: {reason.strip()}") from None

    def _launch(self, described: Container) -> None:
        # One that a killed process left. The caller boots the cluster, or holds its lock.
        self.engine.remove_container(self.name)
        self.engine.launch(
            self.name, replace(described, labels=self.labels, mount_uid=self.mount_uid)
        )
