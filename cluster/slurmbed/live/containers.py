"""A cluster's containers. Whatever is asked of the engine about its hosts goes here."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self, TypeVar

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.engine import images, inventory, removal, watchdog
from slurmbed.engine.client import Engine, Resource
from slurmbed.engine.errors import Refused
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.engine.fleet import Fleet
from slurmbed.live import gateways, manifest, mounts, provision, several
from slurmbed.live.beside import Beside
from slurmbed.model.build import Build, is_image
from slurmbed.model.plan import accounts, cloud
from slurmbed.model.plan.archive import Archive
from slurmbed.model.plan.container import Container, Network
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed_images.files import File
from slurmbed_images.protocol import ARCHIVE, FACTS, Variable

T = TypeVar("T")
Action = Literal["start", "kill", "pause", "unpause"]

_NOT_FOUND, _CONFLICT = 404, 409


class Containers:
    """`plan` is the one that the hosts were made from, and `ids` has each machine's container."""

    def __init__(
        self, fleet: Fleet, cluster_id: str, name: str, plan: Plan, network: Network
    ) -> None:
        self.fleet, self._engine, self.url = fleet, fleet.first, fleet.first.url
        # The engines that did not answer when last asked.
        self.silent: set[int] = set()
        self.booting = False
        self.id, self.name, self.plan, self.network = cluster_id, name, plan, network
        self.ids: dict[str, str] = {}

    @classmethod
    def attach(cls, engine: Engine, cluster_id: str, name: str) -> Self:
        """Take up a cluster that any process made, from what the engine holds."""
        return cls._attach(inventory.fleet_of(engine, cluster_id), cluster_id, name)

    @classmethod
    def _attach(cls, fleet: Fleet, cluster_id: str, name: str) -> Self:
        found, silent = _find(fleet, cluster_id)
        holders = [c.id for c in found.values() if c.labels[inventory.ROLE] == "controller"]
        # The sidecar has it while a reset replaces the hosts.
        holders.append(provision.network_of(cluster_id, "").sidecar)
        plan, subnet = manifest.load(fleet.first, holders, name)
        network = provision.network_of(cluster_id, subnet, overlay=bool(plan.spread))
        self = cls(fleet, cluster_id, name, plan, network)
        self.silent = silent
        self.ids = self._ids(found)
        return self

    def refresh(self) -> bool:
        """Learn of the hosts that others have added or installed anew. Say if there were any."""
        if self.booting or self._ids(self.found()) == self.ids:
            return False
        try:
            now = self._attach(self.fleet, self.id, self.name)
        except manifest.Missing:
            return False
        self.plan, self.ids = now.plan, now.ids
        return True

    def _ids(self, found: Mapping[str, Resource]) -> dict[str, str]:
        """A name does for an id that a silent engine cannot be asked for."""
        named = {machine: self._name_of(machine) for machine in self._out_of_reach()}
        return named | {host: each.id for host, each in found.items()}

    def _name_of(self, machine: str) -> str:
        return f"slurmbed.{self.name}.{machine}"

    def _out_of_reach(self) -> dict[str, str]:
        """Return the address of the engine of each machine that is on a silent one."""
        machines = self.plan.machines.values() if self.silent else ()
        return {
            each.name: self.url_of(each.name) for each in machines if each.engine in self.silent
        }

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
            if error.status != _NOT_FOUND or not self._is_replaced(host, container):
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
            raise Refused(f"{host} has no container", _NOT_FOUND)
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
        found = {name: each.state for name, each in self.found().items()}
        for name, url in self._out_of_reach().items():
            found[name] = f"on the engine at {url}, which does not answer"
        return found

    def running(self) -> list[str]:
        return [host for host, state in self.states().items() if state == "running"]

    def up(self, engine: int | None = None) -> list[str]:
        """Return the machines that run, the controller first. This is quicker than `running`."""
        if engine is None:
            found = self.found()
        else:
            found = self.fleet.ask_one(engine, lambda each: inventory.hosts_of(each, self.id))
        return [
            name for name in self.plan.machines if name in found and found[name].state == "running"
        ]

    def is_gone(self) -> bool:
        """Say whether the cluster has been removed, by any process."""
        return not (self.found() or manifest.read(self._engine, self.network.sidecar))

    def engine_version(self) -> str:
        return self._engine.version()

    def engine_kind(self) -> str:
        return self._engine.kind

    def learn(self, source: str, build: Build | None = None) -> None:
        """Make a further source known to this process's plan, by a look at it if need be."""
        if source not in self.plan.found and (build or is_image(source)):
            build = build or provision.look(self._engine, self.plan.spec, source)
            self.plan = replace(self.plan, found={**self.plan.found, source: build})

    def image(self, plan: Plan, source: str) -> str:
        """Return the image for one of a plan's sources, which the first use builds."""
        settled = provision.settle(self._engine, plan)
        image = images.ensure(self._engine, provision.chain(settled, source))
        mounts.check_image(self._engine, settled, image)
        several.copy_images(self.fleet, [image])
        return image

    def build_of(self, host: str) -> Build:
        """Return exactly the Slurm that a host has, whether it runs or not."""
        planned = self.plan.hosts[host].build
        facts = self.get_files(host, FACTS) if self.can_read(host) else {}
        return replace(planned, **json.loads(next(iter(facts.values()), b"{}")))

    def can_read(self, host: str) -> bool:
        """Say whether a host has a container, on an engine that answered when last asked."""
        return (
            self.plan.machine_of(host) in self.ids and self.plan.engine_of(host) not in self.silent
        )

    def create(self, host: HostPlan, image: str, *, start: bool | None = None) -> None:
        """Create a machine's container, and by default start it unless it starts powered down."""
        own = {inventory.HOST: host.name, inventory.ROLE: host.role}
        own[inventory.SLURM] = str(host.build.release)
        if host.carries:
            own[inventory.CARRIES] = str(len(host.carries))
        described = replace(self._describe(host, image), labels=self.labels | own)
        try:
            created = self.fleet.ask_one(
                host.engine,
                lambda engine: engine.create_container(self._name_of(host.name), described),
            )
        except Refused as error:
            raise (name_taken(self.name) if error.status == _CONFLICT else error) from None
        self.ids[host.name] = created
        if not cloud.starts_off(host) if start is None else start:
            self._start(host)

    def _describe(self, host: HostPlan, image: str) -> Container:
        """Describe a machine with its files. At the boot, the founder brings those of all."""
        if cloud.starts_off(host):
            # Files that came with the first start would replace those published before it.
            described = self.network.container(self.plan, host, image, ())
            return replace(described, files=gateways.staged(self.plan, host).files)
        archive = self._boot_archive if self.booting else self._archive([host])
        described = self.network.container(self.plan, host, image, archive.parts[host.name])
        if self.booting and host.name != self.plan.spec.controller:
            return described
        return replace(described, files={ARCHIVE: archive.file()})

    @cached_property
    def _boot_archive(self) -> Archive:
        return self._archive(
            host for host in self.plan.machines.values() if not cloud.starts_off(host)
        )

    def _archive(self, hosts: Iterable[HostPlan]) -> Archive:
        files = {host.name: gateways.staged(self.plan, host).files for host in hosts}
        if (founder := self.plan.spec.controller) in files:
            files[founder] = {**files[founder], **self.network.founding_files(self.plan)}
        return Archive.of(files)

    def control(self, action: Action, machine: str) -> None:
        if action == "start":
            self._start(self.plan.machines[self.plan.machine_of(self.resolve(machine))])
        else:
            self._ask(machine, lambda engine, container: engine.control(action, container))

    def _start(self, host: HostPlan) -> None:
        if self.plan.has_gateways and not self.booting:
            # An engine may have been restarted.
            for number in sorted({0, host.engine}):
                self.fleet.ask_one(number, lambda engine: gateways.start(engine, self.network))
        if Variable.MOUNTS not in host.env:
            self._ask(host.name, lambda engine, container: engine.control("start", container))
            return
        self._beside(host.name).start_with_mounter(host, self.network)
        # A carrier asks for them only once it has its files, which `readiness` may have to send.
        if not host.carries:
            self.await_mounts(host)

    def await_mounts(self, host: HostPlan) -> None:
        self._beside(host.name).await_mounts(host, self.network)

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

    def run_beside(
        self,
        host: str,
        argv: Sequence[str],
        capabilities: tuple[str, ...],
        devices: tuple[str, ...] = (),
    ) -> None:
        """Run a program that may do more than a host, in a container that sees its processes."""
        self._beside(host).run(argv, capabilities, devices)

    def _beside(self, machine: str) -> Beside:
        engine = self.fleet.engines[number := self.plan.engine_of(machine)]
        own = self.fleet.ask_one(number, lambda _: inventory.hosts_of(engine, self.id))[machine]
        name, owner = f"{self.network.prefix}beside.{machine}", accounts.mount_owner(self.plan.spec)
        return Beside(engine, name, own.id, own.image, self.labels, owner)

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
        for network in self._engine.networks(f"{inventory.ID}={self.id}"):
            return {
                key: each for key, each in network.labels.items() if key.startswith("slurmbed.")
            }
        raise SlurmbedError(f"the cluster {self.name!r} has been removed")

    def found(self) -> dict[str, Resource]:
        """Ask the engines for the machines' containers, and note which engines are silent."""
        found, self.silent = _find(self.fleet, self.id)
        return found


def _find(fleet: Fleet, cluster_id: str) -> tuple[dict[str, Resource], set[int]]:
    """Return the machines, the first engine's first, and the other engines that are silent."""
    answers = fleet.ask(lambda engine: inventory.hosts_of(engine, cluster_id))
    if 0 not in answers:
        raise fleet.silence(0)
    found = {name: each for hosts in answers.values() for name, each in hosts.items()}
    return found, set(fleet.numbers) - answers.keys()


def name_taken(name: str) -> SpecError:
    return SpecError(
        f"a cluster named {name!r} exists. Choose another name, or remove it with "
        f"`slurmbed down --name {name}`."
    )
