"""Find a cluster's containers on its engines, and put requests to them."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from http import HTTPStatus
from typing import Literal, Self, TypeVar

from slurmbed.base.errors import SlurmbedError
from slurmbed.engine import inventory, removal, watchdog
from slurmbed.engine.client import Engine, Resource
from slurmbed.engine.errors import Refused
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.engine.fleet import Fleet
from slurmbed.engine.labels import ID, ROLE
from slurmbed.live import manifest, provision
from slurmbed.model.build import Build, is_image
from slurmbed.model.plan import cloud
from slurmbed.model.plan.archive import Archive
from slurmbed.model.plan.container import Network
from slurmbed.model.plan.model import Plan
from slurmbed_images.files import File

T = TypeVar("T")
Action = Literal["start", "kill", "pause", "unpause"]


class Containers:
    """`plan` is the one that the hosts were made from, and `ids` has each machine's container."""

    def __init__(
        self, fleet: Fleet, cluster_id: str, name: str, plan: Plan, network: Network
    ) -> None:
        self.fleet, self._engine, self.url = fleet, fleet.first, fleet.first.url
        # The engines that did not answer when last asked.
        self.silent: set[int] = set()
        # Only while it boots: one archive with the files of all machines.
        self.boot_archive: Archive | None = None
        self.id, self.name, self.plan, self.network = cluster_id, name, plan, network
        self.ids: dict[str, str] = {}

    @classmethod
    def attach(cls, fleet: Fleet, cluster_id: str, name: str) -> Self:
        """Take up a cluster that any process made, from what its engines hold."""
        found, silent = _find(fleet, cluster_id)
        holders = [c.id for c in found.values() if c.labels[ROLE] == "controller"]
        # The sidecar has it while a reset replaces the hosts.
        holders.append(provision.network_of(cluster_id, "").sidecar)
        plan, subnet = manifest.load(fleet.first, holders, name)
        network = provision.network_of(cluster_id, subnet, overlay=bool(plan.spread))
        self = cls(fleet, cluster_id, name, plan, network)
        self.silent = silent
        self.ids = self._ids(found)
        return self

    def refresh(self) -> None:
        """Learn of the hosts that others have added or installed anew."""
        if not self.boot_archive and self._ids(self.found()) != self.ids:
            with contextlib.suppress(manifest.Missing):
                now = self.attach(self.fleet, self.id, self.name)
                self.plan, self.ids = now.plan, now.ids

    def _ids(self, found: Mapping[str, Resource]) -> dict[str, str]:
        """Return each machine's container: its id, or its name if its engine is silent."""
        named = {machine: self.name_of(machine) for machine in self._out_of_reach()}
        return named | {host: container.id for host, container in found.items()}

    def name_of(self, machine: str) -> str:
        return f"slurmbed.{self.name}.{machine}"

    def _out_of_reach(self) -> list[str]:
        return [name for name, host in self.plan.machines.items() if host.engine in self.silent]

    def require_engines(self, hosts: Iterable[str]) -> None:
        """Raise if one of these hosts is on an engine that did not answer when last asked."""
        if self.silent and (missing := self.silent & self.plan.by_engine(hosts).keys()):
            raise self.fleet.silence(min(missing))

    def absence(self, host: str) -> str:
        """Say why a host that is not known to run is left out."""
        if self.plan.engine_of(host) in self.silent:
            return f"its engine at {self.url_of(host)} does not answer"
        return "it is not running"

    def url_of(self, host: str) -> str:
        return self.fleet.engines[self.plan.engine_of(self.resolve(host))].url

    def _ask(self, host: str, question: Callable[[Engine, str], T]) -> T:
        """Put a question to a host's engine, about its container."""
        number, container = self.plan.engine_of(self.resolve(host)), self.id_of(host)
        try:
            return self.fleet.ask_one(number, lambda engine: question(engine, container))
        except Refused as error:
            if error.status != HTTPStatus.NOT_FOUND or not self._is_replaced(host, container):
                raise
        return self._ask(host, question)

    def _is_replaced(self, host: str, container: str) -> bool:
        """Say whether another process has installed a host anew."""
        self.refresh()
        return self.id_of(host) != container

    def id_of(self, host: str) -> str:
        """Return the container of a host or a carrier. That of a light node is its carrier's."""
        if self.plan.machine_of(self.resolve(host)) not in self.ids:
            self.refresh()
        if not (container := self.ids.get(self.plan.machine_of(self.resolve(host)))):
            raise Refused(f"{host} has no container", HTTPStatus.NOT_FOUND)
        return container

    def resolve(self, host: str) -> str:
        return host if host in self.plan.carriers else self.plan.resolve(host)

    def address(self, host: str) -> str:
        return self.network.address(self.plan.hosts[host])

    def states(self) -> dict[str, str]:
        """Return each host's state, such as `running`, `paused`, `exited` or `powered down`."""
        found = self.machine_states()
        known = (name for name in self.plan.carriers if name in found)
        for number, carriers in self.plan.by_engine(known).items():
            halted = {} if number in self.silent else self._ask(carriers[0], inventory.halted)
            for name in carriers:
                own = halted if found[name] == "running" else {}
                found |= {n: own.get(n, found[name]) for n in self.plan.carriers[name].carries}
        for host in cloud.switched(self.plan):
            if found.get(host) in ("created", "exited"):
                found[host] = "powered down"
        return {host: found.get(host, "removed") for host in self.plan.hosts}

    def machine_states(self) -> dict[str, str]:
        """Return the state of each container that is left, as the engine names it."""
        found = {name: container.state for name, container in self.found().items()}
        for name in self._out_of_reach():
            found[name] = f"on the engine at {self.url_of(name)}, which does not answer"
        return found

    def running(self) -> list[str]:
        return [host for host, state in self.states().items() if state == "running"]

    def up(self, engine: int | None = None) -> list[str]:
        """Return the machines that run, the controller first. This is quicker than `running`."""
        found = self.found() if engine is None else self.found_on(engine)
        return [
            name for name in self.plan.machines if name in found and found[name].state == "running"
        ]

    def is_gone(self) -> bool:
        """Say whether the cluster has been removed, by any process."""
        return not (self.found() or manifest.read(self._engine, self.network.sidecar))

    def learn(self, source: str, build: Build | None = None) -> None:
        """Make a further source known to this process's plan, by a look at it if need be."""
        if source not in self.plan.found and (build or is_image(source)):
            build = build or provision.look(self._engine, self.plan.spec, source)
            self.plan = replace(self.plan, found={**self.plan.found, source: build})

    def can_read(self, host: str) -> bool:
        """Say whether a host has a container, on an engine that answered when last asked."""
        return (
            self.plan.machine_of(host) in self.ids and self.plan.engine_of(host) not in self.silent
        )

    def control(self, action: Action, machine: str) -> None:
        """Switch a container. `creation.start` also gives a host what it needs to start."""
        self._ask(machine, lambda engine, container: engine.control(action, container))

    def discard(self, machine: str) -> None:
        self._ask(machine, Engine.remove_container)

    def put_files(self, host: str, files: Mapping[str, File]) -> None:
        self._ask(host, lambda engine, container: engine.put_files(container, files))

    def get_files(self, host: str, path: str) -> dict[str, bytes]:
        known = self.id_of(host)
        files = self._ask(host, lambda engine, container: engine.get_files(container, path))
        return self.get_files(host, path) if not files and self._is_replaced(host, known) else files

    def output(self, host: str) -> str:
        return self._ask(host, Engine.output)

    def execute(self, host: str, argv: Sequence[str]) -> ExecSocket:
        return self._ask(host, lambda engine, container: engine.exec_socket(container, argv))

    def keep(self) -> None:
        """Let the cluster run on after this process."""
        self.fleet.ask(lambda engine: inventory.keep(engine, self.id, self.name))
        watchdog.release(self.id)

    def remove(self) -> None:
        removal.remove(self.fleet, self.id)
        watchdog.release(self.id)

    @cached_property
    def labels(self) -> dict[str, str]:
        """Those that the whole cluster was made with."""
        for network in self._engine.networks(f"{ID}={self.id}"):
            return {
                key: value for key, value in network.labels.items() if key.startswith("slurmbed.")
            }
        raise SlurmbedError(f"the cluster {self.name!r} has been removed")

    def found(self) -> dict[str, Resource]:
        """Ask the engines for the machines' containers, and note which engines are silent."""
        found, self.silent = _find(self.fleet, self.id)
        return found

    def found_on(self, number: int) -> dict[str, Resource]:
        return self.fleet.ask_one(number, lambda engine: inventory.hosts_of(engine, self.id))


def _find(fleet: Fleet, cluster_id: str) -> tuple[dict[str, Resource], set[int]]:
    """Return the machines, the first engine's first, and the other engines that are silent."""
    answers = fleet.ask(lambda engine: inventory.hosts_of(engine, cluster_id))
    if 0 not in answers:
        raise fleet.silence(0)
    found = {name: host for hosts in answers.values() for name, host in hosts.items()}
    return found, set(fleet.numbers) - answers.keys()
